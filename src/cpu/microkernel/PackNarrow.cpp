// Panels that keep weights as narrow as the model has them. For 4-bit integers in blocks of 32,
// tensor<128x40xi8> becomes tensor<1x3x16x16xi32>, and its scales become tensor<1x3x4x16x1xf32>.
#include "cpu/microkernel/MicroKernel.h"
#include "ir/Constants.h"
#include "ir/Expr.h"
#include "ir/Tensors.h"

namespace stickle::cpu {
namespace {

/// Joins the innermost axis of `numbers` into words.
Value packFields(ImplicitLocOpBuilder &builder, Value numbers, FieldsAttr fields) {
  nn::Shape shape = nn::shapeOf(numbers);
  AffineMap each = builder.getMultiDimIdentityMap(shape.size());
  shape.pop_back();
  Type word = builder.getI32Type();
  auto addField = [&](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
    nn::Size place = nn::Size::symbol(linalg::IndexOp::create(inner, shape.size()));
    nn::Expr field =
        (nn::Expr(inner, x[0]).to(word) - fields.getOffset()) & llvm::maxUIntN(fields.getBits());
    return nn::Expr(inner, x[1]) |
           field << nn::Expr(inner, fields.shiftOf(place).build(inner)).to(word);
  };
  return nn::generic(builder, numbers, nn::zeros(builder, shape, word),
                     {each, each.getMajorSubMap(shape.size())}, addField);
}

Value precompute(Value tensor) {
  tensor.getDefiningOp()->setAttr(nn::kPrecomputeAttr, UnitAttr::get(tensor.getContext()));
  return tensor;
}

} // namespace

PackedWeights packNarrow(ImplicitLocOpBuilder &builder, const Contraction &product,
                         const NarrowFactor &weights, const Tile &tile) {
  auto layOut = [&](Value tensor, int64_t parts) {
    Contraction own = product;
    own.right.tensor = tensor;
    for (auto [index, size] : llvm::zip_equal(own.right.map.getResults(), nn::shapeOf(tensor)))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        own.loopSizes[loop.getPosition()] = size;
    return layOutPanels(builder, own, own.right.element(), tile.width(), parts);
  };
  FieldsAttr fields = weights.fields;
  if (!fields)
    return {precompute(layOut(weights.stored, 1))};
  return {.panels =
              precompute(packFields(builder, layOut(weights.stored, fields.perWord()), fields)),
          .fields = fields,
          .scales = precompute(layOut(weights.scales, 1)),
          .zeroPoints = weights.zeroPoints ? precompute(layOut(weights.zeroPoints, 1)) : Value()};
}

} // namespace stickle::cpu
