// A micro-kernel that multiplies bytes cannot subtract a zero point first, so that moves out of the
// product. The results stay exact.
//
//   sum((x - zero) * w)      →      sum(x * w) - zero * sum(w)
#include "cpu/select/Selection.h"

#include "dialect/nn/Ops.h"
#include "ir/Dequantization.h"
#include "ir/Expr.h"
#include "ir/Tensors.h"

namespace stickle::cpu {
namespace {

using nn::Expr;

/// A tensor whose elements are bytes less one zero point, or zeros that pad those.
struct Centred {
  /// From the tensor back to `source`.
  SmallVector<Operation *> views;
  linalg::GenericOp source;
  OpOperand *bytes;
  bool isSigned;
  /// One element of a tensor, or else `constantZero`.
  Value zeroTensor;
  int64_t constantZero = 0;
};

bool isView(Operation *op) {
  if (auto pad = dyn_cast_if_present<tensor::PadOp>(op))
    return pad.getConstantPaddingValue() && matchPattern(pad.getConstantPaddingValue(), m_Zero());
  auto copy = dyn_cast_if_present<linalg::GenericOp>(op);
  return isa_and_present<nn::ReshapeOp, tensor::ExtractSliceOp>(op) || (copy && nn::isCopy(copy));
}

std::optional<Centred> matchCentred(Value tensor) {
  Centred match;
  for (; isView(tensor.getDefiningOp()); tensor = match.views.back()->getOperand(0))
    match.views.push_back(tensor.getDefiningOp());
  std::optional<nn::Dequantization> centring = nn::matchDequantization(tensor);
  if (!centring || !centring->centresBytes())
    return std::nullopt;
  match.source = centring->op;
  match.bytes = centring->stored;
  match.isSigned = !centring->isUnsigned;
  const nn::Dequantization::Parameter &zero = centring->zeroPoint;
  if (!zero)
    return match;

  // Padding stores the zero point, so that must be one byte of the same kind.
  Value value = zero.operand ? zero.operand->get() : zero.scalar;
  if (!getElementTypeOrSelf(value).isInteger(8))
    return std::nullopt;
  if (zero.operand && nn::product(nn::shapeOf(value)) == 1)
    match.zeroTensor = value;
  else if (std::optional<int64_t> number = getConstantIntValue(value); number && zero.scalar)
    match.constantZero = *number;
  else
    return std::nullopt;
  return match;
}

/// A copy of a view that reads other elements.
Value viewAgain(ImplicitLocOpBuilder &builder, Operation *view, Value bytes, Value padding) {
  if (auto copy = dyn_cast<linalg::GenericOp>(view))
    return nn::generic(builder, bytes,
                       nn::empty(builder, nn::shapeOf(copy.getResult(0)), padding.getType()),
                       copy.getIndexingMapsArray(),
                       [](ImplicitLocOpBuilder &, ValueRange elements) { return elements[0]; });
  if (auto pad = dyn_cast<tensor::PadOp>(view))
    return tensor::PadOp::create(builder, Type(), bytes, pad.getMixedLowPad(),
                                 pad.getMixedHighPad(), padding);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(view))
    return tensor::ExtractSliceOp::create(builder, bytes, slice.getMixedOffsets(),
                                          slice.getMixedSizes(), slice.getMixedStrides());
  return nn::reshape(builder, bytes, nn::shapeOf(view->getResult(0)));
}

/// The tensor as signed or unsigned bytes, and the one that stands for zero.
std::pair<Value, Value> buildBytes(ImplicitLocOpBuilder &builder, Centred data, bool isSigned) {
  Type byte = builder.getI8Type();
  auto convert = [&](ImplicitLocOpBuilder &at, Value value) -> Value {
    return isSigned == data.isSigned ? value : Expr(at, value) ^ INT8_MIN;
  };
  Value zero =
      arith::ConstantOp::create(builder, builder.getI8IntegerAttr(int8_t(data.constantZero)));
  if (data.zeroTensor)
    zero =
        tensor::ExtractOp::create(builder, nn::reshape(builder, data.zeroTensor, {}), ValueRange());
  zero = convert(builder, zero);

  Value bytes = nn::generic(
      builder, data.bytes->get(), nn::empty(builder, nn::shapeOf(data.source.getResult(0)), byte),
      {data.source.getMatchingIndexingMap(data.bytes), nn::resultMapOf(data.source)},
      [&](ImplicitLocOpBuilder &inner, ValueRange elements) {
        return convert(inner, elements[0]);
      });
  for (Operation *view : llvm::reverse(data.views))
    bytes = viewAgain(builder, view, bytes, zero);
  return {bytes, zero};
}

} // namespace

bool isCentredBytes(const Contraction::Factor &factor) {
  return !factor.isUnsigned && matchCentred(factor.tensor);
}

Value dropZeroPoint(ImplicitLocOpBuilder &builder, Contraction::Factor &factor, bool asUnsigned) {
  auto [bytes, zero] = buildBytes(builder, *matchCentred(factor.tensor), !asUnsigned);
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
