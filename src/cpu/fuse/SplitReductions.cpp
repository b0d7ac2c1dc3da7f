// Makes two quick reductions of a slow one:
//
//   the index of a row's maximum   →   the maximum, and then the least index that holds it
//   a pool over a large window     →   a pool down the columns, and then one along the rows
//
// The first pair can take their elements in any order, and so in vectors. The second does
// `height + width` steps for each result in place of `height * width`.
#include "cpu/fuse/Passes.h"

#include "cpu/codegen/ElementEmitter.h"
#include "ir/Constants.h"
#include "ir/Generics.h"
#include "ir/Tensors.h"
#include "ir/Views.h"

namespace stickle::cpu {
namespace {

using linalg::GenericOp;

/// The first input's element as `value` has it, which is either that or a cast of it.
bool isElement(GenericOp op, Value value) {
  auto cast = value.getDefiningOp<CastOpInterface>();
  return op.getNumDpsInputs() > 0 && isa<TensorType>(op.getInputs()[0].getType()) &&
         (cast ? cast->getOperand(0) : value) == op.getBody()->getArgument(0);
}

/// `model`, which isElement(), for another body.
Value convertLike(ImplicitLocOpBuilder &builder, Value element, Value model) {
  Operation *cast = model.getDefiningOp();
  return cast ? VectorContext().apply(builder, *cast, element)->getResult(0) : element;
}

/// The constant in each element of `tensor`, or null.
Attribute startOf(Value tensor) {
  auto fill = tensor.getDefiningOp<linalg::FillOp>();
  Attribute start;
  if (!matchPattern(fill ? fill.value() : tensor, m_Constant(&start)))
    return {};
  auto splat = dyn_cast<SplatElementsAttr>(start);
  return splat ? splat.getSplatValue<Attribute>() : start;
}

/// A body of the form `wins ? (own, index) : (best, its index)`.
struct Search {
  /// `wins` for two numbers, if it is made of nothing but comparisons of those.
  std::optional<bool> evaluate(Value test, double ownNumber, double bestNumber) const {
    if (APInt constant; matchPattern(test, m_ConstantInt(&constant)))
      return !constant.isZero();
    Operation *op = test.getDefiningOp();
    if (isa_and_present<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op) && --budget > 0) {
      auto a = evaluate(op->getOperand(0), ownNumber, bestNumber);
      auto b = evaluate(op->getOperand(1), ownNumber, bestNumber);
      if (!a || !b)
        return std::nullopt;
      return isa<arith::AndIOp>(op) ? *a && *b : isa<arith::OrIOp>(op) ? *a || *b : *a != *b;
    }
    if (!isa_and_present<arith::CmpFOp, arith::CmpIOp>(op) ||
        !llvm::all_of(op->getOperands(), [&](Value v) { return v == own || v == best; }))
      return std::nullopt;
    double lhs = op->getOperand(0) == own ? ownNumber : bestNumber;
    double rhs = op->getOperand(1) == own ? ownNumber : bestNumber;
    if (auto ofFloats = dyn_cast<arith::CmpFOp>(op))
      return arith::applyCmpPredicate(ofFloats.getPredicate(), APFloat(lhs), APFloat(rhs));
    return arith::applyCmpPredicate(cast<arith::CmpIOp>(op).getPredicate(),
                                    APInt(8, int64_t(lhs), true), APInt(8, int64_t(rhs), true));
  }

  Value own, best;
  mutable int budget = 256;
};

struct Order {
  bool seeksGreatest, takesLast, isUnsigned;
};

/// Which element wins, if ties all go one way and NaN beats any number.
std::optional<Order> orderOf(Value wins, Value own, Value best) {
  Search search{own, best};
  auto beats = [&](double a, double b) { return search.evaluate(wins, a, b); };
  std::optional<bool> greater = beats(2, 1), equal = beats(1, 1);
  if (!greater || !equal || beats(1, 2) != !*greater)
    return std::nullopt;
  if (own.getType().isFloat() &&
      (beats(NAN, 1) != true || beats(1, NAN) != false || beats(NAN, NAN) != equal))
    return std::nullopt;
  if (beats(1, -1) == beats(-1, 1))
    return std::nullopt;
  return Order{*greater, *equal, beats(1, -1) != greater};
}

arith::AtomicRMWKind extremeOf(Type type, const Order &order) {
  using enum arith::AtomicRMWKind;
  if (type.isFloat())
    return order.seeksGreatest ? maximumf : minimumf;
  if (order.isUnsigned)
    return order.seeksGreatest ? maxu : minu;
  return order.seeksGreatest ? maxs : mins;
}

void splitSearch(GenericOp op) {
  // Shorter rows are searched side by side, one in each lane.
  constexpr int64_t kMinLength = 8;
  if (op.getNumResults() != 2 || op.getNumDpsInputs() != 1 || !op.getResult(0).use_empty())
    return;
  Operation *yield = op.getBody()->getTerminator();
  auto number = yield->getOperand(0).getDefiningOp<arith::SelectOp>();
  auto place = yield->getOperand(1).getDefiningOp<arith::SelectOp>();
  if (!number || !place || number.getCondition() != place.getCondition() ||
      !isElement(op, number.getTrueValue()) ||
      number.getFalseValue() != op.getRegionOutputArgs()[0] ||
      place.getFalseValue() != op.getRegionOutputArgs()[1])
    return;
  auto cast = place.getTrueValue().getDefiningOp<arith::IndexCastOp>();
  auto index = cast ? cast.getIn().getDefiningOp<linalg::IndexOp>() : nullptr;
  Shape sizes = nn::loopSizesOf(op);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (!index || place.getType().getIntOrFloatBitWidth() < 32 ||
      sizes[index.getDim()].estimate() < kMinLength ||
      reducedLoopsOf(op) != SmallVector<unsigned>{unsigned(index.getDim())} || maps[1] != maps[2] ||
      !maps[0].isPermutation() ||
      nn::dropUnitLoops(nn::loopsOf(maps[0]), sizes).back() != index.getDim())
    return;
  Value own = number.getTrueValue();
  std::optional<Order> order = orderOf(number.getCondition(), own, number.getFalseValue());
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  if (!order || startOf(op.getOutputs()[1]) != builder.getZeroAttr(place.getType()))
    return;
  arith::AtomicRMWKind extreme = extremeOf(own.getType(), *order);
  if (startOf(op.getOutputs()[0]) !=
      arith::getIdentityValueAttr(extreme, own.getType(), builder, op.getLoc()))
    return;

  Value input = op.getInputs().front();
  auto keepExtreme = [&](ImplicitLocOpBuilder &inner, ValueRange elements) {
    Value kept = arith::getReductionOp(extreme, inner, op.getLoc(), elements[1],
                                       convertLike(inner, elements[0], own));
    // Either zero is equal to the other.
    if (own.getType().isFloat())
      kept.getDefiningOp()->setAttr(
          "fastmath", inner.getAttr<arith::FastMathFlagsAttr>(arith::FastMathFlags::nsz));
    return kept;
  };
  Value extremes = nn::generic(builder, input, op.getOutputs()[0], {maps[0], maps[1]}, keepExtreme);

  // Narrower indices fill fewer vectors.
  const Size &length = sizes[index.getDim()];
  Type type =
      length.constant().value_or(INT64_MAX) <= INT32_MAX ? builder.getI32Type() : place.getType();
  Value none = exprOf(builder, order->takesLast ? 0 : Size::max(length - 1, 0)).to(type);
  auto keepPlace = [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
    Expr element(inner, convertLike(inner, elements[0], own)), kept(inner, elements[2]);
    Expr matches = element == Expr(inner, elements[1]);
    if (element.isFloat())
      matches = matches | isNan(element);
    Expr here = Expr(inner, linalg::IndexOp::create(inner, index.getDim())).to(type);
    here = select(matches, here, Expr(inner, none));
    return order->takesLast ? atLeast(kept, here) : atMost(kept, here);
  };
  Value places = nn::generic(builder, {input, extremes},
                             nn::fill(builder, nn::shapeOf(extremes), none), maps, keepPlace);
  op.getResult(1).replaceAllUsesWith(
      nn::reshapeLike(builder, nn::converted(builder, places, place.getType()), op.getResult(1)));
  op.erase();
}

/// Pools along the outermost axis first, and then looks again at the pool that is left.
void splitPool(GenericOp op) {
  // Storing an element and loading it again costs about as much as this many steps.
  constexpr int64_t kStepsPerCopy = 5;
  if (op.getNumResults() != 1 || op.getNumDpsInputs() != 2 || op.hasIndexSemantics() ||
      !op.getInputs()[1].getDefiningOp<tensor::EmptyOp>() || findCombiners(op).empty())
    return;
  Operation *combiner = findCombiners(op).front();
  Value element = combiner->getOperand(combiner->getOperand(0) == op.getRegionOutputArgs()[0]);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  SmallVector<unsigned> taps = reducedLoopsOf(op);
  if (!isElement(op, element) || taps.size() < 2 || !maps[1].isProjectedPermutation() ||
      !maps[1].isFunctionOfDim(taps.front()))
    return;
  unsigned tap = taps.front();
  auto usesTap = [&](AffineExpr index) { return index.isFunctionOfDim(tap); };
  unsigned axis = llvm::find_if(maps[0].getResults(), usesTap) - maps[0].getResults().begin();
  if (llvm::count_if(maps[0].getResults(), usesTap) != 1)
    return;
  SmallVector<unsigned> along = nn::loopsOf(maps[0].getSubMap({axis}));
  llvm::erase(along, tap);
  if (along.size() != 1 || !maps[2].isFunctionOfDim(along[0]))
    return;

  Value input = op.getInputs().front();
  Shape sizes = nn::loopSizesOf(op), between = nn::shapeOf(input);
  between[axis] = sizes[along[0]];
  // Large enough for the borders not to count.
  auto count = [](const Size &size) { return double(size.estimate(256)); };
  double steps = count(nn::product(sizes));
  if (count(nn::product(between) * (sizes[tap] + kStepsPerCopy)) + steps / count(sizes[tap]) >=
      steps)
    return;

  ImplicitLocOpBuilder builder(op.getLoc(), op);
  unsigned rank = between.size();
  AffineMap each = builder.getMultiDimIdentityMap(rank + 1), result = each.dropResult(rank);
  SmallVector<AffineExpr> renamed(sizes.size(), each.getResult(rank)), read(result.getResults());
  renamed[along[0]] = each.getResult(axis);
  read[axis] = maps[0].getResult(axis).replaceDims(renamed);
  auto combine = [&](bool converts) {
    return [&, converts](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
      Value own = converts ? convertLike(inner, elements[0], element) : elements[0];
      return VectorContext().apply(inner, *combiner, {elements[2], own})->getResult(0);
    };
  };
  Value neutral = arith::ConstantOp::create(builder, *arith::getNeutralElement(combiner));
  Value columns = nn::generic(
      builder, {input, nn::empty(builder, sizes[tap], element.getType())},
      nn::fill(builder, between, neutral),
      {AffineMap::get(rank + 1, 0, read, op.getContext()), each.getSubMap({rank}), result},
      combine(/*converts=*/true));

  sizes[tap] = 1;
  maps[0] = maps[0].dropResult(axis).insertResult(builder.getAffineDimExpr(along[0]), axis);
  Value window = nn::empty(builder, nn::evaluate(maps[1], sizes), element.getType());
  Value rest = nn::generic(builder, {columns, window}, op.getOutputs()[0], maps,
                           combine(/*converts=*/false));
  op.getResult(0).replaceAllUsesWith(rest);
  op.erase();
  splitPool(rest.getDefiningOp<GenericOp>());
}

} // namespace

LogicalResult splitReductions(ModuleOp module) {
  module.walk(splitSearch);
  module.walk(splitPool);
  return success();
}

} // namespace stickle::cpu
