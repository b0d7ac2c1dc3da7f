// A micro-kernel that multiplies bytes cannot subtract a zero point first, so that moves out of the
// product. The results stay exact.
//
//   sum((x - zero) * w)      →      sum(x * w) - zero * sum(w)
#include "cpu/select/Selection.h"

#include "dialect/nn/Ops.h"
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

/// The tensor of bytes whose element `value` widens.
OpOperand *matchWidenedByte(linalg::GenericOp op, Value value) {
  Operation *cast = value.getDefiningOp();
  if (!isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(cast))
    return nullptr;
  auto element = dyn_cast<BlockArgument>(cast->getOperand(0));
  if (!element || element.getOwner() != op.getBody() || !element.getType().isInteger(8))
    return nullptr;
  OpOperand *operand = op.getMatchingOpOperand(element);
  return isa<TensorType>(operand->get().getType()) ? operand : nullptr;
}

std::optional<Centred> matchCentred(Value tensor) {
  Centred match;
  for (; isView(tensor.getDefiningOp()); tensor = match.views.back()->getOperand(0))
    match.views.push_back(tensor.getDefiningOp());
  match.source = tensor.getDefiningOp<linalg::GenericOp>();
  if (!match.source || match.source.getNumResults() != 1 || nn::isReduction(match.source))
    return std::nullopt;

  Value value = match.source.getBody()->getTerminator()->getOperand(0);
  auto difference = value.getDefiningOp<arith::SubIOp>();
  Value widened = difference ? difference.getLhs() : value;
  match.bytes = matchWidenedByte(match.source, widened);
  if (!match.bytes)
    return std::nullopt;
  match.isSigned = isa<arith::ExtSIOp>(widened.getDefiningOp());
  if (!difference)
    return match;

  // Padding stores the zero point, so that must be a byte of the same kind.
  if (std::optional<int64_t> zero = getConstantIntValue(difference.getRhs())) {
    match.constantZero = *zero;
    return (match.isSigned ? llvm::isInt<8>(*zero) : llvm::isUInt<8>(*zero)) ? std::optional(match)
                                                                             : std::nullopt;
  }
  OpOperand *zero = matchWidenedByte(match.source, difference.getRhs());
  if (!zero || nn::product(nn::shapeOf(zero->get())) != 1 ||
      isa<arith::ExtSIOp>(difference.getRhs().getDefiningOp()) != match.isSigned)
    return std::nullopt;
  match.zeroTensor = zero->get();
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
