// A micro-kernel that multiplies bytes cannot subtract a zero point first, so that moves out of the
// product. The results stay exact.
//
//   sum((x - zero) * w)      →      sum(x * w) - zero * sum(w)
#include "cpu/select/Selection.h"

#include "cpu/codegen/Memory.h"
#include "ir/Expr.h"
#include "ir/NarrowWeights.h"
#include "ir/Tensors.h"

namespace stickle::cpu {
namespace {

using nn::Expr;

/// A tensor whose elements are bytes less one zero point, or zeros that pad those.
struct Centred : nn::Dequantization {
  /// From the tensor back to the dequantization.
  SmallVector<Operation *> views;
};

bool isView(Operation *op) {
  if (auto pad = dyn_cast_if_present<tensor::PadOp>(op))
    return pad.getConstantPaddingValue() && matchPattern(pad.getConstantPaddingValue(), m_Zero());
  auto copy = dyn_cast_if_present<linalg::GenericOp>(op);
  return isa_and_present<nn::ReshapeOp, tensor::ExtractSliceOp>(op) || (copy && nn::isCopy(copy));
}

std::optional<Centred> matchCentred(Value tensor) {
  SmallVector<Operation *> views;
  for (; isView(tensor.getDefiningOp()); tensor = views.back()->getOperand(0))
    views.push_back(tensor.getDefiningOp());
  std::optional<nn::Dequantization> centring = nn::matchDequantization(tensor);
  if (!centring || !centring->centresBytes())
    return std::nullopt;
  // Padding stores the zero point, so that must be one byte of the same kind.
  const nn::Dequantization::Parameter &zero = centring->zeroPoint;
  Value value = zero.operand ? zero.operand->get() : zero.scalar;
  if (zero && (!getElementTypeOrSelf(value).isInteger(8) ||
               (zero.operand && nn::product(nn::shapeOf(value)) != 1)))
    return std::nullopt;
  return Centred{*centring, views};
}

} // namespace

bool isCentredBytes(const Contraction::Factor &factor) {
  return !factor.isUnsigned && matchCentred(factor.tensor);
}

Value dropZeroPoint(ImplicitLocOpBuilder &builder, Contraction::Factor &factor, bool asUnsigned) {
  Centred data = *matchCentred(factor.tensor);
  Type byte = builder.getI8Type();
  auto convert = [&](ImplicitLocOpBuilder &at, ValueRange elements) -> Value {
    return asUnsigned == data.isUnsigned ? elements[0] : Expr(at, elements[0]) ^ INT8_MIN;
  };
  Value zero = data.zeroPoint.scalar;
  if (OpOperand *operand = data.zeroPoint.operand)
    zero =
        tensor::ExtractOp::create(builder, nn::reshape(builder, operand->get(), {}), ValueRange());
  zero = convert(builder, zero ? zero : zeroOf(builder, byte));

  Value bytes = nn::generic(
      builder, data.stored->get(), nn::empty(builder, nn::shapeOf(data.op.getResult(0)), byte),
      {data.op.getMatchingIndexingMap(data.stored), nn::resultMapOf(data.op)}, convert);
  for (Operation *view : llvm::reverse(data.views))
    bytes = nn::viewAgain(builder, view, bytes, zero);
  factor = {bytes, factor.map, asUnsigned};
  return factor.convert(builder, zero, builder.getI32Type());
}

Value subtractZeroPoint(ImplicitLocOpBuilder &builder, const Contraction &product, Value sums,
                        Value zeroPoint, Value columnSums) {
  SmallVector<AffineExpr> indices;
  for (unsigned loop : llvm::concat<const unsigned>(product.batch, ArrayRef(product.column)))
    indices.push_back(builder.getAffineDimExpr(
        *product.resultMap.getResultPosition(builder.getAffineDimExpr(loop))));
  AffineMap each = builder.getMultiDimIdentityMap(product.resultMap.getNumResults());
  return nn::generic(
      builder, {sums, columnSums}, nn::emptyLike(builder, sums),
      {each, AffineMap::get(each.getNumDims(), 0, indices, builder.getContext()), each},
      [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
        return Expr(inner, elements[0]) - Expr(inner, elements[1]) * Expr(inner, zeroPoint);
      });
}

} // namespace stickle::cpu
