#include "nnpa/lower/CpuOps.h"

#include "ir/Checks.h"
#include "ir/Expr.h"
#include "ir/Tensors.h"
#include "lib/nnpa/DLFloat16.h"
#include "nnpa/lower/Sticks.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace stickle::nnpa {
namespace {

using nn::Expr;

/// Combines zero and all elements.
template <typename CombineOp> Value reduceAll(ImplicitLocOpBuilder &builder, Value floats) {
  unsigned rank = cast<ShapedType>(floats.getType()).getRank();
  return nn::generic(
      builder, floats, nn::zeros(builder, {}, builder.getF32Type()),
      {builder.getMultiDimIdentityMap(rank), AffineMap::get(rank, 0, builder.getContext())},
      [](ImplicitLocOpBuilder &inner, ValueRange x) {
        return CombineOp::create(inner, x[1], x[0]);
      });
}

} // namespace

std::pair<Value, Value> deriveQuantization(ImplicitLocOpBuilder &builder, Value floats,
                                           bool symmetric) {
  Type real = builder.getF32Type();
  Value lowest = reduceAll<arith::MinimumFOp>(builder, floats);
  Value highest = reduceAll<arith::MaximumFOp>(builder, floats);
  Value recScale =
      nn::map(builder, {lowest, highest}, real, [&](ImplicitLocOpBuilder &inner, ValueRange x) {
        Expr low(inner, x[0]), high(inner, x[1]);
        Expr span = symmetric ? atLeast(high, -low) : high - low;
        // The accelerator also needs the scale itself, so that too must be a DLFLOAT16.
        Expr ratio = atMost((symmetric ? 127.0 : 255.0) / span, 0.5 / kDLFloat16MinPositive);
        return select(span == 0, 1, ratio);
      });
  if (symmetric)
    return {recScale, nn::zeros(builder, {}, real)};
  Value offset =
      nn::map(builder, {lowest, recScale}, real, [](ImplicitLocOpBuilder &inner, ValueRange x) {
        Expr level = INT8_MIN - Expr(inner, x[0]) * Expr(inner, x[1]);
        return clamp(level, INT8_MIN, INT8_MAX).apply<math::RoundEvenOp>();
      });
  return {recScale, offset};
}

Value readFinishedBuffer(ImplicitLocOpBuilder &builder, ElementsAttr value, RankedTensorType type) {
  Value buffer = arith::ConstantOp::create(builder, value);
  Shape shape(type.getShape().begin(), type.getShape().end());
  if (value.getElementType() == type.getElementType())
    return nn::reshape(builder, buffer, shape);

  int64_t count = type.getNumElements();
  buffer = nn::reshape(builder, buffer, {count, 2});
  Value high = nn::slice(builder, buffer, {0, 0}, {count, 1});
  Value low = nn::slice(builder, buffer, {0, 1}, {count, 1});
  Type code = type.getElementType();
  Value codes =
      nn::map(builder, {high, low}, code, [&](ImplicitLocOpBuilder &inner, ValueRange bytes) {
        return Expr(inner, bytes[0]).toUnsigned(code) << 8 | Expr(inner, bytes[1]).toUnsigned(code);
      });
  codes.getDefiningOp()->setAttr(nn::kPrecomputeAttr, builder.getUnitAttr());
  return nn::reshape(builder, codes, shape);
}

Value replaceLateSteps(ImplicitLocOpBuilder &builder, Value steps, Value lengths, Value filler) {
  Shape shape = nn::shapeOf(steps);
  Type element = getElementTypeOrSelf(steps);
  filler = filler ? filler : nn::zeros(builder, ArrayRef(shape).drop_front(), element);
  AffineMap each = builder.getMultiDimIdentityMap(4);
  return nn::generic(builder, {steps, lengths, filler}, nn::empty(builder, shape, element),
                     {each, each.getSubMap({2}), each.dropResult(0), each},
                     [](ImplicitLocOpBuilder &inner, ValueRange x) {
                       Expr step(inner, linalg::IndexOp::create(inner, 0));
                       Expr isEarly = step < Expr(inner, x[1]).to(step.type());
                       return select(isEarly, Expr(inner, x[0]), Expr(inner, x[2]));
                     });
}

Value pickLastSteps(ImplicitLocOpBuilder &builder, Value steps, Value lengths) {
  Shape shape = nn::shapeOf(steps);
  Type element = getElementTypeOrSelf(steps);
  nn::checkSizes(builder, shape[0], arith::CmpIPredicate::sge, 1,
                 "the sequences have {} steps, but need at least {}");
  Value count = shape[0].build(builder);
  auto pick = [&](ImplicitLocOpBuilder &inner, ValueRange at) -> Value {
    Size length = Size::symbol(count);
    if (lengths) {
      Expr given(inner, tensor::ExtractOp::create(inner, lengths, at[1]));
      length = Size::min(length, Size::symbol(given.to(inner.getIndexType())));
    }
    Value last = Size::max(length - 1, 0).build(inner);
    Value state = tensor::ExtractOp::create(inner, steps, ValueRange{last, at[0], at[1], at[2]});
    return select(Expr(inner, length.build(inner)) > 0, Expr(inner, state), 0);
  };
  return nn::generate(builder, ArrayRef(shape).drop_front(), element, pick);
}

} // namespace stickle::nnpa
