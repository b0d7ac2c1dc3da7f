#include "nnpa/offload/Offloader.h"

#include "ir/Generics.h"
#include "ir/Tensors.h"
#include "lib/nnpa/DLFloat16.h"

namespace stickle::nnpa {
namespace {

using namespace zhigh;

Size lengthOf(Value sticks) { return nn::shapeOf(sticks).back(); }

} // namespace

Loops join(ArrayRef<Loops> groups) {
  Loops all;
  for (const Loops &group : groups)
    all.append(group);
  return all;
}

bool isSafeConstant(double number) {
  double magnitude = std::abs(number), least = 2 * kDLFloat16MinPositive;
  return number == 0 || (magnitude >= least && magnitude <= 1 / least);
}

std::optional<Stickified> findStickified(Value tensor) {
  View view(tensor);
  auto unstick = view.source.getDefiningOp<UnstickOp>();
  if (!unstick || layoutOf(unstick.getIn()) == ZDNN_NCHW)
    return std::nullopt;
  return Stickified{unstick.getIn(), view};
}

void Offloader::replace(Operation *op, function_ref<SmallVector<Value>(Offloader &)> build) {
  Operation *before = op->getPrevNode();
  builder.setLoc(op->getLoc());
  builder.setInsertionPoint(op);
  for (auto [result, value] : llvm::zip_equal(op->getResults(), build(*this)))
    if (!result.use_empty())
      result.replaceAllUsesWith(castTo(
          builder, converted(builder, value, getElementTypeOrSelf(result)), result.getType()));

  // Views that cancelled would count as users, and so prevent fusion. Sizes may be remembered.
  for (Operation *last = op; last != before;) {
    Operation *built = std::exchange(last, last->getPrevNode());
    if (built == op ||
        (isOpTriviallyDead(built) && (nn::movesData(built) || isa<UnstickOp>(built))))
      built->erase();
  }
}

/// Saturation is counted as a call runs, so that of a constant would go unseen. Without it, one
/// that is computed to be out of range is a range violation of the node that reads it.
void Offloader::finish() {
  nn::ConstantAnalysis constants;
  for (StickOp conversion : conversions)
    if (constants.isConstant(conversion.getIn()))
      conversion.removeSaturationAttr();
}

Value Offloader::findSticks(Value tensor, Layout layout) {
  if (layout == ZDNN_NHWC)
    tensor = transposed(builder, tensor, kToChannelsFirst);
  auto unstick = tensor.getDefiningOp<UnstickOp>();
  return unstick && layoutOf(unstick.getIn()) == layout ? unstick.getIn() : Value();
}

Value Offloader::stick(Value tensor, Layout layout) {
  if (Value sticks = findSticks(tensor, layout))
    return sticks;
  tensor = converted(builder, tensor, builder.getF32Type());
  if (layout == ZDNN_NHWC)
    tensor = transposed(builder, tensor, kToChannelsFirst);
  auto conversion = build<StickOp>(
      builder, tensor, {layoutAttribute(builder, layout), flagAttribute(builder, "saturation")});
  conversions.insert(conversion);
  return conversion;
}

Value Offloader::findUnconverted(Value sticks) const {
  auto conversion = sticks.getDefiningOp<StickOp>();
  return conversions.contains(conversion) ? conversion.getIn() : Value();
}

Value Offloader::stickRows(Value tensor, const Size &length, Layout layout) {
  std::optional<Stickified> held = findStickified(tensor);
  if (held && layoutOf(held->sticks) == ZDNN_3DS && lengthOf(held->sticks) == length &&
      llvm::all_of(held->view.steps, llvm::IsaPred<nn::ReshapeOp>))
    return held->sticks;
  Shape own = nn::shapeOf(tensor);
  // A product says more about the count than a quotient does.
  Size rows = !own.empty() && own.back() == length ? nn::product(ArrayRef(own).drop_back())
                                                   : nn::product(own).floorDiv(length);
  Shape shape = layout == ZDNN_3DS ? Shape{1, rows, length} : Shape{rows, length};
  return stick(reshaped(builder, tensor, shape), layout);
}

Value Offloader::unstick(Value sticks) {
  Value tensor = make<UnstickOp>(sticks);
  return layoutOf(sticks) == ZDNN_NHWC ? transposed(builder, tensor, kToChannelsLast) : tensor;
}

Value Offloader::toTensor(const Row &row, const Size &length) {
  if (row.tensor)
    return row.tensor;
  return nn::fill(builder, length,
                  arith::ConstantOp::create(builder, builder.getF32FloatAttr(row.number)));
}

Row Offloader::multiply(const Row &lhs, const Row &rhs, const Size &length) {
  if (lhs.is(1) || rhs.is(1))
    return lhs.is(1) ? rhs : lhs;
  // Rounding as a float does lets a count and its reciprocal cancel.
  if (!lhs.tensor && !rhs.tensor)
    return static_cast<float>(lhs.number * rhs.number);
  return Row(nn::map(builder, {toTensor(lhs, length), toTensor(rhs, length)}, builder.getF32Type(),
                     [](ImplicitLocOpBuilder &inner, ValueRange x) {
                       return arith::MulFOp::create(inner, x[0], x[1]);
                     }));
}

ScaleShift Offloader::times(ScaleShift scaled, const Row &factor) {
  // Where `x + shift` is zero, the two products would be rounded apart and no longer cancel.
  int exponent = 0;
  bool isExact = !factor.tensor && std::abs(std::frexp(factor.number, &exponent)) == 0.5;
  if (!scaled.shift.is(0) && !isExact)
    return {.sticks = compute(scaled), .scale = factor};
  // Two factors may fit DLFLOAT16 although their product does not.
  for (const Row &earlier : {scaled.scale, scaled.shift})
    if (!earlier.tensor && !factor.tensor && !isSafeConstant(earlier.number * factor.number))
      return {.sticks = compute(scaled), .scale = factor};
  Size length = lengthOf(scaled.sticks);
  scaled.scale = multiply(scaled.scale, factor, length);
  if (!scaled.shift.is(0))
    scaled.shift = multiply(scaled.shift, factor, length);
  return scaled;
}

ScaleShift Offloader::plus(ScaleShift scaled, const Row &addend) {
  if (addend.is(0))
    return scaled;
  // An epsilon would vanish in the sum of two shifts.
  if (!scaled.shift.is(0))
    return {.sticks = compute(scaled), .shift = addend};
  scaled.shift = addend;
  return scaled;
}

/// A copy of the op behind `sticks` that adds `bias`; null if that op cannot.
Value Offloader::withBias(Value sticks, const Row &bias) {
  Operation *op = sticks.getDefiningOp();
  auto conv = dyn_cast<Conv2DOp>(op);
  if (!isa<MatMulOp, Conv2DOp>(op) || !isAbsent(op->getOperand(2)) ||
      (conv && conv.getActFunc() != "ACT_NONE"))
    return nullptr;
  Shape shape = nn::shapeOf(sticks);
  Value rows = toTensor(bias, shape.back());
  bool isStacked = layoutOf(op->getOperand(1)) == ZDNN_3DS;
  if (isStacked)
    rows =
        arrange(builder, rows, builder.getMultiDimIdentityMap(3).getMinorSubMap(1), shape, {0, 2});
  rows = stick(rows, isStacked ? ZDNN_2DS : ZDNN_1D);
  Operation *biased = builder.clone(*op);
  biased->setOperand(2, rows);
  biased->setLoc(builder.getFusedLoc({op->getLoc(), builder.getLoc()}));
  return biased->getResult(0);
}

Value Offloader::compute(const ScaleShift &scaled) {
  if (scaled.scale.is(1) && scaled.shift.is(0))
    return scaled.sticks;
  Value result =
      scaled.scale.is(1) && scaled.isExclusive ? withBias(scaled.sticks, scaled.shift) : nullptr;
  if (!result) {
    Size length = lengthOf(scaled.sticks);
    Value operands[] = {scaled.sticks, stick(toTensor(scaled.scale, length), ZDNN_1D),
                        stick(toTensor(scaled.shift, length), ZDNN_1D)};
    result = layoutOf(scaled.sticks) == ZDNN_NHWC ? make<BatchNormOp>(operands)
                                                  : make<ScaleShiftOp>(operands);
  }
  computed.try_emplace(result, scaled);
  return result;
}

ScaleShift Offloader::resume(Value sticks, bool isExclusive) {
  auto earlier = computed.find(sticks);
  // A bias costs nothing where it is, and would cost an op if it were scaled later.
  if (!isExclusive || earlier == computed.end() ||
      !isa<BatchNormOp, ScaleShiftOp>(sticks.getDefiningOp()))
    return {.sticks = sticks, .isExclusive = isExclusive};
  return earlier->second;
}

Value Offloader::toResultOf(linalg::GenericOp op, Value tensor, ArrayRef<unsigned> loops) {
  Shape sizes = nn::loopSizesOf(op);
  AffineMap read = AffineMap::getMultiDimMapWithTargets(sizes.size(), loops, op.getContext());
  tensor = reshaped(builder, tensor, nn::evaluate(read, sizes));
  return reshaped(builder, arrange(builder, tensor, read, sizes, nn::loopsOf(nn::resultMapOf(op))),
                  nn::shapeOf(op.getResult(0)));
}

} // namespace stickle::nnpa
