// Finds the GEMMs of floats whose constant weights can stay as narrow as the model has them.
#include "cpu/select/Selection.h"

#include "ir/Expr.h"
#include "ir/NarrowWeights.h"
#include "ir/Tensors.h"

namespace stickle::cpu {
namespace {

/// A zero point that is one known integer, which it is for weights that are symmetric.
std::optional<int64_t> constantZeroPoint(const nn::Dequantization &match) {
  APInt number;
  if (!match.zeroPoint)
    return 0;
  if (!match.zeroPoint.scalar || !matchPattern(match.zeroPoint.scalar, m_ConstantInt(&number)))
    return std::nullopt;
  bool isAsStored = match.zeroPoint.scalar.getType() == getElementTypeOrSelf(match.stored->get());
  return match.isUnsigned && isAsStored ? int64_t(number.getZExtValue()) : number.getSExtValue();
}

/// Whether the zero points are floats, or numbers of the same kind as the weights.
bool hasUsualZeroPoints(const nn::Dequantization &match) {
  if (std::optional<int64_t> number = constantZeroPoint(match))
    return match.isUnsigned ? llvm::isUIntN(match.bits, *number)
                            : llvm::isIntN(match.bits, *number);
  const nn::Dequantization::Parameter &zero = match.zeroPoint;
  Type type = getElementTypeOrSelf(zero.operand ? zero.operand->get() : zero.scalar);
  return type.isFloat() || type == getElementTypeOrSelf(match.stored->get());
}

/// Floats as they are, or integers less the fields' offset. Null if that is 0 for all.
Value buildZeroPoints(ImplicitLocOpBuilder &builder, const nn::NarrowWeights &weights,
                      const nn::NarrowWeights::Blocks &blocks, int64_t offset) {
  nn::Dequantization::Parameter zero = weights.dequantization->zeroPoint;
  if (std::optional<int64_t> number = constantZeroPoint(*weights.dequantization)) {
    if (*number == offset)
      return {};
    zero = {arith::ConstantOp::create(builder, builder.getI8IntegerAttr(int8_t(*number)))};
  }
  Value given = weights.buildParameter(builder, zero, blocks);
  Type type = getElementTypeOrSelf(given).isFloat() ? Type(builder.getF32Type())
                                                    : Type(builder.getI8Type());
  return nn::map(builder, given, type, [&](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
    nn::Expr number = nn::Expr(inner, x[0]).to(type);
    return type.isFloat() ? number : number - offset;
  });
}

} // namespace

std::optional<NarrowFactor> matchNarrowFactor(ImplicitLocOpBuilder &builder,
                                              const Contraction &gemm, const Remarks &remarks) {
  std::optional<nn::NarrowWeights> weights = nn::NarrowWeights::match(gemm.right.tensor);
  if (!weights || !gemm.accumulator().isF32() || gemm.depth.empty())
    return std::nullopt;
  if (!weights->dequantization)
    return NarrowFactor{weights->buildStored(builder)};

  const nn::Dequantization &match = *weights->dequantization;
  if (!hasUsualZeroPoints(match) ||
      getElementTypeOrSelf(match.stored->get()) != builder.getI8Type())
    return remarks.missed("narrow weights", "they or their zero points are of an unusual type");
  SmallVector<unsigned> axes;
  for (unsigned loop : nn::dropUnitLoops(gemm.depth, gemm.loopSizes))
    axes.push_back(*gemm.right.map.getResultPosition(builder.getAffineDimExpr(loop)));
  std::optional<nn::NarrowWeights::Blocks> blocks = weights->findBlocks(axes);
  if (!blocks)
    return remarks.missed("narrow weights", "their scales are not shared along the depth");

  int64_t block = 0, bits = llvm::bit_ceil(match.bits);
  if (axes.size() == 1 && nn::sizeOf(gemm.right.tensor, axes[0]) != (*blocks)[axes[0]])
    block = (*blocks)[axes[0]];
  if (block * bits % 32 != 0)
    return remarks.missed("narrow weights", "a block does not fill whole words");

  // The fields that pad a word might round to infinity, which no zero cancels.
  if (weights->real.isF16() && (gemm.countOf(gemm.depth) * bits).mod(32) != 0)
    return remarks.missed("narrow weights", "they round to float16, and do not fill whole words");

  int64_t offset = match.isUnsigned ? 1 << (match.bits - 1) : 0;
  nn::Dequantization::Parameter scale = match.scale;
  if (!scale)
    scale.scalar = arith::ConstantOp::create(builder, builder.getF32FloatAttr(1));
  SmallVector<AffineExpr> blockIndices;
  for (auto [axis, length] : llvm::enumerate(*blocks))
    blockIndices.push_back(builder.getAffineDimExpr(axis).floorDiv(length));
  Operation *step = match.op->getRegion(0).front().getTerminator()->getOperand(0).getDefiningOp();
  return NarrowFactor{
      .stored = weights->buildStored(builder),
      .fields = FieldsAttr::get(builder.getContext(), bits, offset, block, weights->real),
      .scales = weights->buildParameter(builder, scale, *blocks),
      .zeroPoints = buildZeroPoints(builder, *weights, *blocks, offset),
      .blockOf = AffineMap::get(blocks->size(), 0, blockIndices, builder.getContext()),
      .allowsRounding = step->hasAttr(nn::kAllowsRoundingAttr)};
}

Value buildNarrowGemm(ImplicitLocOpBuilder &builder, Contraction gemm, const NarrowFactor &weights,
                      const Target &target, const Remarks &remarks) {
  gemm.right.tensor = weights.stored;
  Tile tile = findTiles(gemm, /*isPacked=*/false, target, {}).front();
  int64_t bits = weights.fields ? weights.fields.getBits() : 16;
  remarks.chose(describe(tile) + ", and keeps its weights at " + Twine(bits) + " bits");
  PackedWeights packed = packNarrow(builder, gemm, weights, tile);
  return buildGemm(builder, gemm, tile, &packed);
}

} // namespace stickle::cpu
