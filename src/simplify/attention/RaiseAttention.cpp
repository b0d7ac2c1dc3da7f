//   softmax(f(q · k, terms)) · v  →  nn.attention q, k, v terms(...) { f }
//
// f is any chain of elementwise ops.
#include "simplify/attention/Passes.h"

#include "ir/Attention.h"
#include "ir/Expr.h"
#include "ir/Generics.h"
#include "ir/Views.h"
#include "simplify/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace stickle::simplify {
namespace {

using linalg::GenericOp;
using nn::kBatchAxis, nn::kHeadAxis, nn::kQueryAxis, nn::kKeyAxis;
using nn::Shape;
using nn::Size;

/// After the axes of the scores come those that only the products have.
constexpr unsigned kDepthAxis = 4, kFeatureAxis = 5, kAxes = 6;
/// Bounds the search through the scores' chain.
constexpr int kMaxSteps = 12;
/// With fewer keys or shorter heads, most lanes would idle.
constexpr int64_t kMinKeys = 16, kMinHeadSize = 8;

/// A tensor, and its indices in terms of attention's axes.
struct Placed {
  Value tensor;
  AffineMap map;

  bool uses(unsigned axis) const { return map.isFunctionOfDim(axis); }
  /// Whether neighbours along this axis are neighbours in the tensor.
  bool endsIn(unsigned axis) const {
    for (auto [index, size] : llvm::reverse(llvm::zip_equal(map.getResults(), shape)))
      if (size != 1)
        return index == getAffineDimExpr(axis, map.getContext());
    return false;
  }

  Shape shape = isa<TensorType>(tensor.getType()) ? nn::shapeOf(tensor) : Shape();
};

/// A generic, and its loops in terms of attention's axes.
struct Step {
  GenericOp op;
  SmallVector<AffineExpr> loops;

  Placed operator[](OpOperand *operand) {
    AffineMap map = op.getMatchingIndexingMap(operand);
    return {operand->get(), map.compose(AffineMap::get(kAxes, 0, loops, op.getContext()))};
  }
};

/// The generic that makes `result`. A loop that it sums over is the depth.
std::optional<Step> producerOf(const Placed &result) {
  auto op = result.tensor.getDefiningOp<GenericOp>();
  if (!op || op.getNumResults() != 1 || !nn::resultMapOf(op).isProjectedPermutation())
    return std::nullopt;
  Step step{op, {op.getNumLoops(), getAffineDimExpr(kDepthAxis, op.getContext())}};
  for (auto [axis, index] : llvm::enumerate(result.map.getResults()))
    step.loops[nn::resultMapOf(op).getDimPosition(axis)] = index;
  return step;
}

/// Looks past transposes, and reshapes that only add or drop axes of size 1, if nothing else reads
/// what they move.
Placed beforeViews(Placed placed) {
  Operation *op = placed.tensor.getDefiningOp();
  if (!isa_and_present<nn::ReshapeOp, GenericOp>(op) || !op->hasOneUse())
    return placed;
  if (nn::permutationOf(op))
    return beforeViews((*producerOf(placed))[&op->getOpOperand(0)]);
  if (isa<GenericOp>(op))
    return placed;
  SmallVector<std::pair<Size, AffineExpr>> left;
  for (auto [size, index] : llvm::zip_equal(placed.shape, placed.map.getResults()))
    if (size != 1)
      left.insert(left.begin(), {size, index});
  SmallVector<AffineExpr> indices;
  for (const Size &size : nn::shapeOf(op->getOperand(0))) {
    if (size != 1 && (left.empty() || left.back().first != size))
      return placed;
    indices.push_back(size == 1 ? getAffineConstantExpr(0, op->getContext())
                                : left.pop_back_val().second);
  }
  if (!left.empty())
    return placed;
  return beforeViews({op->getOperand(0), AffineMap::get(kAxes, 0, indices, op->getContext())});
}

/// The factors of a matrix product of floats that starts from zero.
std::optional<std::array<nn::Factor, 2>> matchProduct(GenericOp op) {
  auto factors = nn::matchMultiplyAdd(op);
  if (!factors || op.getNumReductionLoops() != 1 || !nn::resultMapOf(op).isProjectedPermutation())
    return std::nullopt;
  auto start = op.getOutputs()[0].getDefiningOp<linalg::FillOp>();
  auto isPlain = [&](const nn::Factor &factor) {
    return getElementTypeOrSelf(factor.operand->get()).isFloat() &&
           (isa<BlockArgument>(factor.value) || factor.value.getDefiningOp<arith::ExtFOp>()) &&
           op.getMatchingIndexingMap(factor.operand).isProjectedPermutation(true);
  };
  if (!start || !matchPattern(start.value(), m_AnyZeroFloat()) || !llvm::all_of(*factors, isPlain))
    return std::nullopt;
  return factors;
}

bool isElementwise(GenericOp op) {
  return op && op.getNumResults() == 1 && nn::resultMapOf(op).isPermutation() &&
         op.getRegionOutputArgs().front().use_empty() &&
         llvm::all_of(op.getBody()->without_terminator(), [](Operation &step) {
           return isa<arith::ConstantOp>(step) || step.hasTrait<OpTrait::Vectorizable>();
         });
}

class AttentionMatcher {
public:
  AttentionMatcher(GenericOp mix, nn::ConstantAnalysis &constants)
      : mix{mix}, constants(constants), number(getElementTypeOrSelf(mix.getResult(0))) {}

  /// Takes these factors of the last product as the weights and the values.
  bool match(OpOperand *left, OpOperand *right) {
    if (!nameLoops(left, right))
      return false;
    values = mix[right];
    std::optional<Placed> scores = beforeSoftmax(mix[left]);
    return scores && findProduct(*scores, kMaxSteps) && suitsSchedule();
  }

  /// Gives what takes the place of the last product.
  Value build() {
    ops.push_back(mix.op);
    auto locations = llvm::map_to_vector(ops, std::mem_fn(&Operation::getLoc));
    ImplicitLocOpBuilder builder(FusedLoc::get(number.getContext(), locations), mix.op);
    auto arrange = [&](const Placed &placed, unsigned rows, unsigned columns) {
      return nn::arrange(builder, placed.tensor, placed.map, sizes,
                         {kBatchAxis, kHeadAxis, rows, columns});
    };
    nn::AttentionOperands operands{.queries = arrange(*queries, kQueryAxis, kDepthAxis),
                                   .keys = arrange(*keys, kKeyAxis, kDepthAxis),
                                   .values = arrange(*values, kKeyAxis, kFeatureAxis),
                                   .zeroed = zeroed};
    for (auto &[step, scores] : chain)
      for (OpOperand *input : step.op.getDpsInputOperands())
        if (input != scores && isa<TensorType>(input->get().getType()))
          operands.terms.push_back(asTerm(builder, step[input]));

    Value result = nn::buildAttention(builder, operands, number,
                                      std::bind_front(&AttentionMatcher::score, this));
    AffineMap stored = AffineMap::getMultiDimMapWithTargets(
        kAxes, {kBatchAxis, kQueryAxis, kHeadAxis, kFeatureAxis}, builder.getContext());
    auto order = llvm::map_to_vector(mix[mix.op.getDpsInitOperand(0)].map.getResults(),
                                     [](AffineExpr index) {
                                       auto axis = dyn_cast<AffineDimExpr>(index);
                                       return axis ? axis.getPosition() : kAxes;
                                     });
    llvm::erase(order, kAxes);
    return nn::reshapeLike(builder, nn::arrange(builder, result, stored, sizes, order),
                           mix.op.getResult(0));
  }

private:
  AffineExpr axis(unsigned which) const { return getAffineDimExpr(which, number.getContext()); }

  /// Says which axis each loop of the last product is.
  bool nameLoops(OpOperand *left, OpOperand *right) {
    Shape loopSizes = nn::loopSizesOf(mix.op);
    AffineMap weights = mix.op.getMatchingIndexingMap(left);
    mix.loops.assign(loopSizes.size(), getAffineConstantExpr(0, number.getContext()));
    SmallVector<unsigned> outer;
    std::array<bool, kAxes> isNamed{};
    auto name = [&](unsigned loop, unsigned which) {
      mix.loops[loop] = axis(which);
      sizes[which] = loopSizes[loop];
      return !std::exchange(isNamed[which], true);
    };
    for (unsigned loop : llvm::reverse(llvm::seq<unsigned>(loopSizes.size()))) {
      if (!nn::resultMapOf(mix.op).isFunctionOfDim(loop))
        name(loop, kKeyAxis);
      else if (!weights.isFunctionOfDim(loop)) {
        if (!name(loop, kFeatureAxis))
          return false;
      } else if (!isNamed[kQueryAxis] &&
                 !mix.op.getMatchingIndexingMap(right).isFunctionOfDim(loop))
        name(loop, kQueryAxis);
      else
        outer.insert(outer.begin(), loop);
    }
    if (outer.size() > 2)
      outer = nn::dropUnitLoops(outer, loopSizes);
    for (auto [loop, which] : llvm::zip(outer, std::array{kBatchAxis, kHeadAxis}))
      name(loop, which);
    return outer.size() <= 2 && isNamed[kQueryAxis] && isNamed[kFeatureAxis];
  }

  /// Whether the tensor has one element for each score.
  bool isWhole(const Placed &placed) const {
    return isa<TensorType>(placed.tensor.getType()) && !nn::hasWindow(placed.map) &&
           nn::product(placed.shape) == nn::product(ArrayRef(sizes).take_front(4)) &&
           llvm::all_of(llvm::seq(4u), [&](unsigned i) { return placed.uses(i) || sizes[i] == 1; });
  }

  /// The elementwise op that makes this tensor by one step of the kind `Op`.
  template <typename Op> std::optional<std::pair<Step, Op>> madeBy(const Placed &placed) {
    std::optional<Step> step = producerOf(placed);
    if (!step || !isElementwise(step->op) || !isWhole(placed))
      return std::nullopt;
    auto last = step->op.getBody()->getTerminator()->getOperand(0).getDefiningOp<Op>();
    return last ? std::optional(std::pair(*step, last)) : std::nullopt;
  }

  /// The input that a value of the step's body is an element of.
  static std::optional<Placed> inputAt(Step &step, Value value) {
    auto element = dyn_cast<BlockArgument>(value);
    if (!element || element.getOwner() != step.op.getBody())
      return std::nullopt;
    return step[step.op.getMatchingOpOperand(element)];
  }

  /// Looks past the rounding of the weights to the values' own narrow type.
  Placed beforeRounding(const Placed &weights) {
    auto cast = madeBy<arith::TruncFOp>(weights);
    std::optional<Placed> input = cast ? inputAt(cast->first, cast->second.getIn()) : std::nullopt;
    if (!input || cast->second.getType() != getElementTypeOrSelf(values->tensor))
      return weights;
    ops.push_back(cast->first.op);
    return *input;
  }

  /// Looks past `where(isnan(w), 0, w)`, with which PyTorch guards a softmax.
  std::optional<Placed> beforeGuard(const Placed &weights) {
    auto choice = madeBy<arith::SelectOp>(weights);
    if (!choice || !matchPattern(choice->second.getTrueValue(), m_AnyZeroFloat()))
      return std::nullopt;
    std::optional<Placed> kept = inputAt(choice->first, choice->second.getFalseValue());
    std::optional<Placed> flags = inputAt(choice->first, choice->second.getCondition());
    auto test = kept && flags ? madeBy<arith::CmpFOp>(*flags) : std::nullopt;
    if (!test || !flags->tensor.hasOneUse() || !kept->tensor.hasNUses(2))
      return std::nullopt;
    auto isKept = [&](Value operand) {
      if (auto wider = operand.getDefiningOp<arith::ExtFOp>())
        operand = wider.getIn();
      std::optional<Placed> tested = inputAt(test->first, operand);
      return tested && tested->tensor == kept->tensor && tested->map == kept->map;
    };
    arith::CmpFPredicate predicate = test->second.getPredicate();
    if ((predicate != arith::CmpFPredicate::UNE && predicate != arith::CmpFPredicate::UNO) ||
        !llvm::all_of(test->second.getOperands(), isKept))
      return std::nullopt;
    ops.append({test->first.op, choice->first.op});
    zeroed = nn::Zeroed::NanRows;
    return kept;
  }

  std::optional<Placed> beforeSoftmax(Placed weights) {
    if (weights = beforeViews(weights); !weights.tensor.hasOneUse())
      return std::nullopt;
    weights = beforeGuard(weights).value_or(weights);
    Placed exact = beforeRounding(weights);
    auto softmax = exact.tensor.getDefiningOp<linalg::SoftmaxOp>();
    if (!softmax || (exact.tensor != weights.tensor && !exact.tensor.hasOneUse()) ||
        !isWhole(exact) || exact.map.getResult(softmax.getDimension()) != axis(kKeyAxis) ||
        getElementTypeOrSelf(exact.tensor) != number)
      return std::nullopt;
    ops.push_back(softmax);
    return Placed{softmax.getInput(), exact.map};
  }

  /// Follows elementwise ops back to the product of the queries and the keys.
  bool findProduct(const Placed &view, int stepsLeft) {
    Placed scores = beforeViews(view);
    std::optional<Step> step = producerOf(scores);
    if (!step || stepsLeft == 0 || !scores.tensor.hasOneUse() || !isWhole(scores) ||
        step->op->getBlock() != mix.op->getBlock())
      return false;
    if (auto factors = matchProduct(step->op)) {
      queries = (*step)[(*factors)[0].operand];
      keys = (*step)[(*factors)[1].operand];
      if (queries->uses(kKeyAxis))
        std::swap(queries, keys);
      sizes[kDepthAxis] = nn::loopSizesOf(
          step->op)[llvm::find(step->loops, axis(kDepthAxis)) - step->loops.begin()];
      if (queries->uses(kKeyAxis) || keys->uses(kQueryAxis) ||
          getElementTypeOrSelf(scores.tensor) != number)
        return false;
      ops.insert(ops.begin(), step->op);
      return true;
    }
    if (!isElementwise(step->op) || llvm::any_of(step->op.getIndexingMapsArray(), nn::hasWindow))
      return false;
    for (OpOperand *input : step->op.getDpsInputOperands()) {
      if (isWhole((*step)[input]) && findProduct((*step)[input], stepsLeft - 1)) {
        chain.emplace_back(*step, input);
        ops.push_back(step->op);
        return true;
      }
    }
    return false;
  }

  /// A GEMM packs constants beforehand, and reads a transposed operand as well as any other.
  bool suitsSchedule() {
    auto isAtLeast = [&](unsigned which, int64_t least) {
      return sizes[which].constant().value_or(least) >= least;
    };
    return (number.isF32() || number.isF64()) && !llvm::is_contained(sizes, 0) &&
           isAtLeast(kKeyAxis, kMinKeys) && isAtLeast(kDepthAxis, kMinHeadSize) &&
           isAtLeast(kFeatureAxis, kMinHeadSize) && keys->endsIn(kDepthAxis) &&
           values->endsIn(kFeatureAxis) && !constants.isConstant(keys->tensor) &&
           !constants.isConstant(values->tensor);
  }

  Value asTerm(ImplicitLocOpBuilder &builder, const Placed &term) const {
    Shape own = sizes;
    for (unsigned which : llvm::seq(kAxes))
      own[which] = term.uses(which) ? own[which] : 1;
    return nn::arrange(builder, term.tensor, term.map, own,
                       {kBatchAxis, kHeadAxis, kQueryAxis, kKeyAxis});
  }

  Value score(ImplicitLocOpBuilder &builder, ValueRange elements) {
    Value result = elements.front();
    size_t next = 1;
    for (auto &[step, scores] : chain) {
      SmallVector<Value> arguments;
      for (OpOperand *input : step.op.getDpsInputOperands())
        arguments.push_back(input == scores                           ? result
                            : isa<TensorType>(input->get().getType()) ? elements[next++]
                                                                      : input->get());
      result = nn::applyBody(builder, *step.op.getBody(), arguments);
    }
    return result;
  }

  Step mix;
  nn::ConstantAnalysis &constants;
  Type number;
  Shape sizes = Shape(kAxes, 1);
  std::optional<Placed> queries, keys, values;
  nn::Zeroed zeroed = nn::Zeroed::None;
  /// From the products on, each step with its operand that is the scores so far.
  SmallVector<std::pair<Step, OpOperand *>> chain;
  /// The first product, and the other ops that the last one's replacement stands for.
  SmallVector<Operation *> ops;
};

} // namespace

LogicalResult raiseAttention(ModuleOp module) {
  // Replaced ops stay until the clean-up, so that the analysis never meets a reused address.
  nn::ConstantAnalysis constants;
  bool hasRaised = false;
  module.walk([&](GenericOp op) {
    auto factors = matchProduct(op);
    for (size_t side = 0; factors && side < 2; ++side) {
      AttentionMatcher matcher(op, constants);
      if (matcher.match((*factors)[side].operand, (*factors)[1 - side].operand)) {
        op.getResult(0).replaceAllUsesWith(matcher.build());
        hasRaised = true;
        return;
      }
    }
  });
  return hasRaised ? cleanUp(module) : success();
}

} // namespace stickle::simplify
