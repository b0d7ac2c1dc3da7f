// Where a target multiplies bytes faster than 16-bit integers, moves the zero point out of a
// quantized product with packed weights:
//
//   sum((x - zero) * w)      →      sum(x * w) - zero * sum(w)
//
// The weights become a cpu.patched. The results stay exact.
#include "cpu/Passes.h"

#include "cpu/ByteWeights.h"
#include "cpu/Contraction.h"
#include "cpu/DotProducts.h"
#include "dialect/cpu/Ops.h"
#include "dialect/nn/Ops.h"
#include "ir/Constants.h"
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

template <typename T>
Value constantOf(ImplicitLocOpBuilder &builder, ArrayRef<int64_t> shape, Type element,
                 std::vector<T> values) {
  auto owner = std::make_shared<std::vector<T>>(std::move(values));
  ArrayRef bytes(reinterpret_cast<const char *>(owner->data()), owner->size() * sizeof(T));
  return nn::constantFromBytes(builder, RankedTensorType::get(shape, element), bytes, owner);
}

struct Weights {
  Value panels, columnSums;
};

/// Null if the weights do not suit bytes.
Weights narrowWeights(const Contraction &product, bool saturates) {
  Value pairs = product.right.operand->get();
  DenseResourceElementsAttr stored;
  if (!matchPattern(pairs, m_Constant(&stored)))
    return {};
  auto shape = llvm::to_vector(stored.getType().getShape());
  size_t batchRank = product.batch.size();
  ByteWeights::Sizes sizes{.batches = product.countOf(product.batch).estimate(),
                           .panels = shape[batchRank],
                           .pairs = shape[batchRank + 1],
                           .width = product.tile.width(),
                           .columns = product.loopSizes[product.column].estimate()};
  ArrayRef<int16_t> values = stored.getRawHandle().getBlob()->getDataAs<int16_t>();
  int64_t narrowSteps = saturates ? kMaxNarrowSteps : 0;
  std::optional<ByteWeights> weights = ByteWeights::narrow(values, sizes, narrowSteps);
  if (!weights && saturates) {
    narrowSteps = 1;
    weights = ByteWeights::narrow(values, sizes, narrowSteps);
  }
  if (!weights)
    return {};

  ImplicitLocOpBuilder builder(pairs.getLoc(), pairs.getDefiningOp());
  Type word = builder.getI32Type();
  shape[batchRank + 1] = llvm::divideCeil(sizes.pairs, 2);
  shape.back() = 4;
  int64_t patchCount = weights->patches.size();
  Value bytes = constantOf(builder, shape, builder.getI8Type(), std::move(weights->bytes));
  Value starts =
      constantOf(builder, sizes.batches * sizes.panels + 1, word, std::move(weights->starts));
  Value patches = constantOf(builder, {patchCount, 3}, word, std::move(weights->patches));
  Value panels = PatchedOp::create(builder, RankedTensorType::get(shape, builder.getI16Type()),
                                   bytes, starts, patches, narrowSteps);
  shape.truncate(batchRank);
  shape.push_back(sizes.columns);
  return {panels, constantOf(builder, shape, word, std::move(weights->columnSums))};
}

Value widen(ImplicitLocOpBuilder &builder, Value byte, bool isSigned) {
  Expr value(builder, byte);
  return isSigned ? value.to(builder.getI32Type()) : value.toUnsigned(builder.getI32Type());
}

void subtractZeroPoint(const Contraction &product, Value zero, Value columnSums, bool isSigned) {
  linalg::GenericOp op = product.op;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  builder.setInsertionPointAfter(op);
  SmallVector<AffineExpr> indices;
  for (unsigned loop : llvm::concat<const unsigned>(product.batch, ArrayRef(product.column)))
    indices.push_back(builder.getAffineDimExpr(
        *nn::resultMapOf(op).getResultPosition(builder.getAffineDimExpr(loop))));
  Value sums = op.getResult(0), factor = widen(builder, zero, isSigned);
  AffineMap each = builder.getMultiDimIdentityMap(nn::resultMapOf(op).getNumResults());
  Value corrected = nn::generic(
      builder, {sums, columnSums}, nn::emptyLike(builder, sums),
      {each, AffineMap::get(each.getNumDims(), 0, indices, op.getContext()), each},
      [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
        return Expr(inner, elements[0]) - Expr(inner, elements[1]) * Expr(inner, factor);
      });
  sums.replaceAllUsesExcept(corrected, corrected.getDefiningOp());
}

void multiplyBytes(Contraction &product, const Centred &data, const Weights &weights,
                   bool isSigned) {
  linalg::GenericOp op = product.op;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto [bytes, zero] = buildBytes(builder, data, isSigned);
  product.left.operand->set(bytes);
  BlockArgument element = op.getMatchingBlockArgument(product.left.operand);
  element.setType(builder.getI8Type());
  builder.setInsertionPointToStart(op.getBody());
  product.left.value.replaceAllUsesWith(widen(builder, element, isSigned));
  product.left.value.getDefiningOp()->erase();

  product.tile.factor = builder.getI8Type();
  nn::setOperand(op, *product.right.operand, weights.panels, product.panelMap());
  subtractZeroPoint(product, zero, weights.columnSums, isSigned);
}

} // namespace

LogicalResult useBytes(ModuleOp module, const Target &target) {
  std::optional<ByteProducts> kind = ByteProducts::of(target);
  if (!kind)
    return success();
  DenseMap<Value, Weights> narrowed;
  module.walk([&](linalg::GenericOp op) {
    std::optional<Contraction> product = Contraction::match(op, target);
    if (!product || product->tile.depthPerWord() != 2 || !product->isPacked() ||
        !product->left.value.getDefiningOp<arith::ExtSIOp>() ||
        !op.getMatchingBlockArgument(product->left.operand).hasOneUse())
      return;
    std::optional<Centred> data = matchCentred(product->left.operand->get());
    if (!data)
      return;
    auto [weights, isNew] = narrowed.try_emplace(product->right.operand->get());
    if (isNew)
      weights->second = narrowWeights(*product, kind->saturates);
    if (weights->second.panels)
      multiplyBytes(*product, *data, weights->second, kind->isDataSigned);
  });
  return success();
}

} // namespace stickle::cpu
