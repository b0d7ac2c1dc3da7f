#include "nnpa/lower/Sticks.h"

#include "dialect/zlow/Ops.h"
#include "ir/Expr.h"
#include "ir/Tensors.h"
#include "ir/Views.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace stickle::nnpa {
namespace {

using nn::Expr;

/// Adds zeros at the end of each axis.
Value padTo(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> shape) {
  Shape high;
  for (auto [padded, size] : llvm::zip_equal(shape, nn::shapeOf(tensor)))
    high.push_back(padded - size);
  if (llvm::all_of(high, [](const Size &size) { return size == 0; }))
    return tensor;
  Value zero =
      arith::ConstantOp::create(builder, builder.getZeroAttr(getElementTypeOrSelf(tensor)));
  return nn::pad(builder, tensor, Shape(shape.size(), 0), high, zero);
}

/// Drops the end of each axis.
Value cutTo(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> shape) {
  if (llvm::equal(nn::shapeOf(tensor), shape))
    return tensor;
  if (llvm::is_contained(shape, 0))
    return nn::empty(builder, shape, getElementTypeOrSelf(tensor));
  return nn::slice(builder, tensor, Shape(shape.size(), 0), shape);
}

/// The tensor under its stick shape, whose gaps between gates hold zeros.
Value spread(ImplicitLocOpBuilder &builder, Value tensor, Layout layout) {
  Shape shape = nn::shapeOf(tensor), sticks = stickShapeOf(layout, shape);
  if (layout == ZDNN_NCHW)
    return nn::transposed(builder, tensor, kToChannelsLast);
  if (int gates = gatesOf(layout)) {
    Size rows = shape.size() == 3 ? shape[1] : 1;
    int halves = rows == sticks[2] ? 1 : 2;
    tensor = nn::reshaped(
        builder, tensor,
        {shape[0], halves, rows.floorDiv(halves), gates, shape.back().floorDiv(gates)});
    tensor =
        padTo(builder, tensor,
              {shape[0], halves, sticks[2].floorDiv(halves), gates, sticks[3].floorDiv(gates)});
  }
  return nn::reshaped(builder, tensor, sticks);
}

/// Moves the index of the stick in its row outside dim3.
constexpr int64_t kToPhysical[] = {0, 3, 1, 2, 4}, kFromPhysical[] = {0, 2, 3, 1, 4};
/// Also interleaves each pair of rows.
constexpr int64_t kToPhysicalWeights[] = {0, 4, 1, 2, 5, 3};

} // namespace

Value StickBuilder::precomputed(Value tensor) {
  if (constants.isConstant(tensor))
    tensor.getDefiningOp()->setAttr(nn::kPrecomputeAttr, builder.getUnitAttr());
  return tensor;
}

Value StickBuilder::pack(Value tensor, Layout layout, Quantization quantization) {
  Value dense = spread(builder, tensor, layout);
  Shape shape = nn::shapeOf(dense), physical = physicalShapeOf(shape, quantization);
  bool pairsRows = quantization == Quantization::Weights;
  Size sticks = physical[1], rows = physical[3], columns = physical[4];
  dense = padTo(builder, dense, {shape[0], shape[1], rows * (pairsRows ? 2 : 1), sticks * columns});
  if (pairsRows)
    return nn::transpose(
        builder, nn::reshaped(builder, dense, {shape[0], shape[1], rows, 2, sticks, columns}),
        kToPhysicalWeights);
  return nn::transpose(builder,
                       nn::reshaped(builder, dense, {shape[0], shape[1], rows, sticks, columns}),
                       kToPhysical);
}

Value StickBuilder::unpack(Value physical, Layout layout, ArrayRef<Size> shape) {
  Shape sticks = stickShapeOf(layout, shape), used = physicalShapeOf(sticks);
  used[3] = sticks[2];
  Value dense = nn::transposed(builder, cutTo(builder, physical, used), kFromPhysical);
  dense = nn::reshaped(builder, dense, {sticks[0], sticks[1], sticks[2], used[1] * kStickElements});
  dense = cutTo(builder, dense, sticks);
  return layout == ZDNN_NCHW ? nn::transposed(builder, dense, kToChannelsFirst)
                             : nn::reshaped(builder, dense, shape);
}

Value StickBuilder::encode(Value floats, bool saturating) {
  bool counted = saturating && !constants.isConstant(floats);
  return nn::map(
      builder, floats, builder.getI16Type(), [&](ImplicitLocOpBuilder &inner, ValueRange x) {
        return zlow::EncodeOp::create(inner, inner.getI16Type(), x[0], saturating, counted);
      });
}

Value StickBuilder::decode(Value codes) {
  return nn::map(builder, codes, builder.getF32Type(),
                 [](ImplicitLocOpBuilder &inner, ValueRange x) {
                   return zlow::DecodeOp::create(inner, inner.getF32Type(), x[0]);
                 });
}

Value StickBuilder::stick(Value floats, Layout layout, bool saturating) {
  floats = nn::converted(builder, floats, builder.getF32Type());
  return precomputed(encode(pack(floats, layout), saturating));
}

Value StickBuilder::unstick(Value physical, Layout layout, ArrayRef<Size> shape) {
  return decode(unpack(physical, layout, shape));
}

Value StickBuilder::stickGates(ValueRange gates, Layout layout) {
  Shape shape = nn::shapeOf(gates.front());
  SmallVector<Value> parts;
  for (Value gate : gates)
    parts.push_back(
        nn::converted(builder, nn::reshape(builder, gate, shape), builder.getF32Type()));
  // As in zDNN, these never saturate.
  return stick(tensor::ConcatOp::create(builder, shape.size() - 1, parts), layout, false);
}

Value StickBuilder::stickQuantized(Value data, Value recScale, Value offset, Layout layout,
                                   Quantization quantization) {
  if (!holdsBytes(quantization))
    return stick(data, layout, true);
  auto quantize = [](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
    // The accelerator sees the scale and the offset in DLFLOAT16.
    auto rounded = [&](Value number) {
      Value code = zlow::EncodeOp::create(inner, inner.getI16Type(), number, true, false);
      return Expr(inner, zlow::DecodeOp::create(inner, inner.getF32Type(), code));
    };
    Expr level = Expr(inner, elements[0]) * rounded(elements[1]) + rounded(elements[2]);
    return clamp(level.apply<math::RoundOp>(), INT8_MIN, INT8_MAX).to(inner.getI8Type());
  };
  if (isa<FloatType>(getElementTypeOrSelf(data))) {
    Shape shape = nn::shapeOf(data);
    AffineMap each = builder.getMultiDimIdentityMap(shape.size());
    AffineMap once = AffineMap::get(shape.size(), 0, builder.getContext());
    data = nn::generic(builder, {data, recScale, offset},
                       nn::empty(builder, shape, builder.getI8Type()), {each, once, once, each},
                       quantize);
  }
  return precomputed(pack(data, layout, quantization));
}

Value StickBuilder::zeros(Layout layout, ArrayRef<Size> shape, Quantization quantization) {
  return precomputed(nn::zeros(builder, physicalShapeOf(stickShapeOf(layout, shape), quantization),
                               physicalElementOf(builder, quantization)));
}

Type physicalElementOf(Builder &builder, Quantization quantization) {
  return builder.getIntegerType(holdsBytes(quantization) ? 8 : 16);
}

Value bitcast(ImplicitLocOpBuilder &builder, Value tensor, Type element) {
  if (getElementTypeOrSelf(tensor) == element)
    return tensor;
  return nn::map(builder, tensor, element, [&](ImplicitLocOpBuilder &inner, ValueRange x) {
    return Expr(inner, x[0]).as(element);
  });
}

} // namespace stickle::nnpa
