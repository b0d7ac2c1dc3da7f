// Gives an nn.attention the spans that its masks imply, however the model computes those:
//
//   nn.attention terms(%mask)   →   %begins, %ends, ... = a survey of the scores of zero products
//                                   nn.attention terms(%mask) begins %begins ends %ends limits ...
//
// The layers of a model share one mask, and so one survey. A finite mask hides a key only while the
// products are small beside it, which the limits say and the kernel tests. Most masks are also flat
// within a span, so that the kernel need not compute them for each key.
#include "simplify/attention/Passes.h"

#include "ir/Attention.h"
#include "ir/Expr.h"
#include "ir/Generics.h"
#include "ir/Views.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace stickle::simplify {
namespace {

using nn::Expr;
using nn::Shape;

/// The mildest mask in use is BERT's -10000, which bfloat16 rounds to -9984.
constexpr double kMildestMask = -9e3;
/// A score this far below another has a weight of exactly zero, even in f64.
constexpr double kWeightlessGap = 1024;

/// How a body passes on a change in the product.
struct Sensitivity {
  /// The score changes by at most this multiple of it.
  double slope;
  /// Up to here, no step overflows.
  double greatestProduct;
};

std::optional<Sensitivity> sensitivityOf(Block &body) {
  DenseMap<Value, double> slopes{{body.getArgument(0), 1}};
  double greatestProduct = 1e30;
  for (Operation &step : body.without_terminator()) {
    double slope = 0, factor = 1;
    for (Value operand : step.getOperands())
      slope += slopes.lookup(operand);
    if (slope == 0)
      continue;
    if (isa<arith::MulFOp, arith::DivFOp>(step)) {
      APFloat number(0.0);
      bool isProduct = isa<arith::MulFOp>(step);
      if (!matchPattern(step.getOperand(1), m_ConstantFloat(&number)) &&
          !(isProduct && matchPattern(step.getOperand(0), m_ConstantFloat(&number))))
        return std::nullopt;
      factor = std::pow(std::abs(FloatAttr::getValueAsDouble(number)), isProduct ? 1 : -1);
    } else if (!isa<arith::AddFOp, arith::SubFOp, arith::SelectOp, arith::MaximumFOp,
                    arith::MinimumFOp, arith::ExtFOp, arith::TruncFOp, math::TanhOp>(step)) {
      return std::nullopt;
    }
    slope *= factor;
    if (!std::isnormal(slope))
      return std::nullopt;
    slopes[step.getResult(0)] = slope;
    const auto &format = cast<FloatType>(step.getResult(0).getType()).getFloatSemantics();
    double largest = FloatAttr::getValueAsDouble(APFloat::getLargest(format));
    greatestProduct = std::min(greatestProduct, largest / 2 / slope);
  }
  double slope = slopes.lookup(body.getTerminator()->getOperand(0));
  return slope > 0 ? std::optional(Sensitivity{slope, greatestProduct}) : std::nullopt;
}

bool hasFewQueries(nn::AttentionOp op) {
  return nn::sizeOf(op.getQueries(), nn::kQueryAxis).constant().value_or(INT64_MAX) <=
         nn::kFewQueries;
}

/// The shape that the terms broadcast to.
Shape shapeOfTerms(nn::AttentionOp op) {
  Shape shape = nn::shapeOfScores(op);
  for (auto [axis, size] : llvm::enumerate(shape))
    if (llvm::all_of(op.getTerms(), [&](Value term) { return nn::sizeOf(term, axis) == 1; }))
      size = 1;
  return shape;
}

/// What a reduction over the keys finds for each query, if all products are zero.
struct Survey {
  /// The first key that is not hidden, and the one after the last.
  Value begins, ends;
  /// The best score, and the best of a hidden key.
  Value best, bestHidden;
  /// How many keys are not hidden, and then the least and the greatest bits that each term has at
  /// those. Empty if flatness was not asked for.
  SmallVector<Value> spread;
};

Survey surveyMasks(ImplicitLocOpBuilder &builder, nn::AttentionOp op, const Shape &shape,
                   bool findsFlatness) {
  Type number = op.getType().getElementType(), word = builder.getI32Type();
  SmallVector<AffineExpr> indices{builder.getAffineDimExpr(0), builder.getAffineConstantExpr(0),
                                  builder.getAffineDimExpr(1), builder.getAffineDimExpr(2)};
  SmallVector<AffineMap> maps;
  for (Value term : op.getTerms())
    maps.push_back(nn::repeatingMap(term, 3, indices));
  TypedAttr lowest = builder.getFloatAttr(number, -HUGE_VAL), zero = builder.getZeroAttr(word),
            least = builder.getI32IntegerAttr(INT32_MIN),
            most = builder.getI32IntegerAttr(INT32_MAX);
  SmallVector<TypedAttr> neutrals{most, zero, lowest, lowest};
  if (findsFlatness) {
    neutrals.push_back(zero);
    for (size_t count = op.getTerms().size(); count > 0; --count)
      neutrals.append({most, least});
  }
  SmallVector<Value> starts;
  for (TypedAttr neutral : neutrals) {
    starts.push_back(nn::fill(builder, {shape[nn::kBatchAxis], shape[nn::kQueryAxis]},
                              arith::ConstantOp::create(builder, neutral)));
    maps.push_back(builder.getMultiDimIdentityMap(3).dropResult(2));
  }

  linalg::GenericOp survey = nn::createGeneric(builder, op.getTerms(), starts, maps);
  auto inner = ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), survey.getBody());
  SmallVector<Value> arguments{arith::ConstantOp::create(inner, inner.getZeroAttr(number))};
  llvm::append_range(arguments, survey.getRegionInputArgs());
  Expr score(inner, nn::applyBody(inner, *op.getBody(), arguments));
  Expr isHidden = score <= kMildestMask;
  Expr key = Expr(inner, linalg::IndexOp::create(inner, 2)).to(word);
  SmallVector<Value> totals;
  auto soFar = [&] { return Expr(inner, survey.getRegionOutputArgs()[totals.size()]); };
  totals.push_back(soFar().apply<arith::MinSIOp>(select(isHidden, INT32_MAX, key)));
  totals.push_back(soFar().apply<arith::MaxSIOp>(select(isHidden, 0, key + 1)));
  totals.push_back(soFar().apply<arith::MaxNumFOp>(score));
  totals.push_back(soFar().apply<arith::MaxNumFOp>(select(isHidden, score, -HUGE_VAL)));
  if (findsFlatness) {
    totals.push_back(soFar() + select(isHidden, key.like(0), 1));
    for (Value element : survey.getRegionInputArgs()) {
      Expr term(inner, element), bits = (term.isFloat() ? term.bits() : term).toUnsigned(word);
      totals.push_back(soFar().apply<arith::MinSIOp>(select(isHidden, INT32_MAX, bits)));
      totals.push_back(soFar().apply<arith::MaxSIOp>(select(isHidden, INT32_MIN, bits)));
    }
  }
  linalg::YieldOp::create(inner, totals);
  ValueRange found = survey.getResults();
  return {found[0], found[1], found[2], found[3], found.drop_front(4)};
}

Value findFlatRows(ImplicitLocOpBuilder &builder, const Survey &survey) {
  SmallVector<Value> inputs{survey.begins, survey.ends};
  llvm::append_range(inputs, survey.spread);
  return nn::map(builder, inputs, builder.getI1Type(),
                 [&](ImplicitLocOpBuilder &inner, ValueRange x) {
                   auto input = [&](size_t which) { return Expr(inner, x[which]); };
                   Expr isFlat = input(1) - input(0) == input(2);
                   for (size_t least = 3; least < inputs.size(); least += 2)
                     isFlat = isFlat & (input(least) == input(least + 1));
                   return isFlat;
                 });
}

void addSpans(nn::AttentionOp op) {
  Shape shape = shapeOfTerms(op);
  std::optional<Sensitivity> sensitivity = sensitivityOf(*op.getBody());
  // A few queries would have to read the hidden keys to test their limits.
  if (op.getBegins() || op.getEnds() || !sensitivity || shape[nn::kHeadAxis] != 1 ||
      shape[nn::kKeyAxis] == 1 || hasFewQueries(op))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  // A term that all queries share is small, and is read from memory.
  bool findsFlatness = shape[nn::kQueryAxis] != 1 && llvm::all_of(op.getTerms(), [](Value term) {
                         Type element = getElementTypeOrSelf(term);
                         return element.isIntOrFloat() && element.getIntOrFloatBitWidth() <= 32;
                       });
  Survey survey = surveyMasks(builder, op, shape, findsFlatness);
  Value isCountable = Expr(builder, shape[nn::kKeyAxis].build(builder)) < INT32_MAX;
  // The best score may fall and a hidden one rise, and rounding may double either. A query whose
  // keys are all hidden has no gap, so that no product is within its limit.
  auto limit = [&](ImplicitLocOpBuilder &inner, ValueRange x) {
    Expr gap = Expr(inner, x[0]) - Expr(inner, x[1]) - kWeightlessGap;
    return select(Expr(inner, isCountable),
                  atMost(gap / (4 * sensitivity->slope), sensitivity->greatestProduct), -1);
  };
  op.getLimitsMutable().assign(
      nn::map(builder, {survey.best, survey.bestHidden}, op.getType().getElementType(), limit));
  op.getBeginsMutable().assign(survey.begins);
  op.getEndsMutable().assign(survey.ends);
  if (findsFlatness)
    op.getFlatMutable().assign(findFlatRows(builder, survey));
}

/// Whether each element takes a few quick steps, all of which work on vectors.
bool isCheap(linalg::GenericOp op) {
  return op.getNumResults() == 1 && !nn::isReduction(op) &&
         llvm::all_of(op.getBody()->without_terminator(), [](Operation &step) {
           return isa<linalg::IndexOp, tensor::ExtractOp>(step) ||
                  isa<arith::ArithDialect>(step.getDialect());
         });
}

/// Marks the steps that lead to a term and have an element for each query and key.
void keepOutOfMemory(nn::AttentionOp op) {
  constexpr size_t kMaxSteps = 48;
  // Unknown sizes count as large beside fixed ones, such as the heads.
  constexpr int64_t kLong = 1 << 10;
  Shape scores = nn::shapeOfScores(op);
  if (hasFewQueries(op))
    return;
  int64_t square = (scores[nn::kQueryAxis] * scores[nn::kKeyAxis]).estimate(kLong);
  SetVector<Value> reached(llvm::from_range, op.getTerms());
  for (size_t next = 0; next < std::min(reached.size(), kMaxSteps); ++next) {
    Operation *step = reached[next].getDefiningOp();
    if (!step || nn::product(nn::shapeOf(reached[next])).estimate(kLong) < square / 4)
      continue;
    if (auto generic = dyn_cast<linalg::GenericOp>(step); generic && isCheap(generic)) {
      if (!nn::isCopy(generic))
        generic->setAttr(nn::kRecomputeAttr, UnitAttr::get(op.getContext()));
      for (Value input : generic.getInputs())
        if (isa<TensorType>(input.getType()))
          reached.insert(input);
      generic.walk([&](tensor::ExtractOp read) { reached.insert(read.getTensor()); });
    } else if (isa<nn::ReshapeOp, tensor::ExtractSliceOp, tensor::PadOp>(step)) {
      reached.insert(step->getOperand(0));
    }
  }
}

} // namespace

LogicalResult findSpans(ModuleOp module) {
  module.walk([](nn::AttentionOp op) {
    addSpans(op);
    keepOutOfMemory(op);
  });
  return success();
}

} // namespace stickle::simplify
