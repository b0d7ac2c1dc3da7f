// Panels that hold the weights as they are: tensor<100x40xf32> becomes tensor<1x3x100x16x1xf32>.
#include "cpu/microkernel/MicroKernel.h"
#include "ir/Constants.h"
#include "ir/Tensors.h"

namespace stickle::cpu {

Value buildMatrices(ImplicitLocOpBuilder &builder, const Contraction &product, Type element) {
  auto loops = llvm::to_vector(
      llvm::concat<const unsigned>(product.batch, product.depth, ArrayRef(product.column)));
  SmallVector<AffineExpr> indices(product.loopSizes.size(), builder.getAffineConstantExpr(0));
  for (auto [axis, loop] : llvm::enumerate(loops))
    indices[loop] = builder.getAffineDimExpr(axis);
  AffineMap read = product.right.map.replaceDimsAndSymbols(indices, {}, loops.size(), 0);
  return nn::generic(builder, product.right.tensor,
                     nn::empty(builder, product.sizesOf(loops), element),
                     {read, builder.getMultiDimIdentityMap(loops.size())},
                     [&](ImplicitLocOpBuilder &inner, ValueRange elements) {
                       return product.right.convert(inner, elements[0], element);
                     });
}

Value layOutPanels(ImplicitLocOpBuilder &builder, const Contraction &product, Type element,
                   int64_t width, int64_t parts) {
  nn::Size batches = product.countOf(product.batch), depth = product.countOf(product.depth);
  nn::Size steps = depth.ceilDiv(parts), panels = product.columns().ceilDiv(width);

  Value matrices = nn::reshape(builder, buildMatrices(builder, product, element),
                               {batches, depth, product.columns()});
  nn::Shape none(3), padding{0, steps * parts - depth, panels * width - product.columns()};
  if (padding != none)
    matrices = nn::pad(builder, matrices, none, padding,
                       arith::ConstantOp::create(builder, builder.getZeroAttr(element)));
  return nn::transpose(builder,
                       nn::reshape(builder, matrices, {batches, steps, parts, panels, width}),
                       {0, 3, 1, 4, 2});
}

std::optional<PackedWeights> packPanels(ImplicitLocOpBuilder &builder, const Weights &weights,
                                        const Tile &tile) {
  Value packed =
      layOutPanels(builder, weights.product, tile.right, tile.width(), tile.kernel->depthPerStep);
  packed.getDefiningOp()->setAttr(nn::kPrecomputeAttr, builder.getUnitAttr());
  return PackedWeights{packed};
}

} // namespace stickle::cpu
