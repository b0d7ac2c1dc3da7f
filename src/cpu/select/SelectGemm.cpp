// A contraction seen as a batch of matrix products, through its indexing maps alone, and the
// micro-kernels that can compute it.
#include "cpu/select/Selection.h"

namespace stickle::cpu {
namespace {

/// Whether a tile would leave most of its lanes idle, where vectors along the depth would not.
bool isThin(const Contraction &product) {
  constexpr int64_t kMinSteps = 16;
  return product.accumulator().isFloat() && !product.depth.empty() &&
         product.columns().constant().value_or(kMinColumns) < kMinColumns &&
         product.loopSizes[product.depth.back()].estimate() >= kMinSteps;
}

bool fitsSixteenBits(const Contraction::Factor &factor) {
  return factor.element().isInteger() &&
         factor.element().getIntOrFloatBitWidth() + factor.isUnsigned <= 16;
}

/// Whether a micro-kernel loses nothing by taking one of the factors in this format.
bool holds(Format format, const Contraction &product, bool isLeft) {
  const Contraction::Factor &factor = isLeft ? product.left : product.right;
  switch (format) {
  case Format::F32:
  case Format::F64:
  case Format::I64:
  case Format::I32:
    return typeOf(format, factor.map.getContext()) == product.accumulator();
  case Format::I16:
    return fitsSixteenBits(factor);
  case Format::I8:
  case Format::U8:
    // Patches hold what a byte cannot of a weight.
    return fitsSixteenBits(factor) && (!isLeft || isCentredBytes(factor));
  }
  llvm_unreachable("not a format");
}

} // namespace

std::optional<Contraction> matchGemm(Contraction product, const Target &target,
                                     const Remarks &remarks) {
  if (product.left.uses(product.column))
    std::swap(product.left, product.right);
  if (product.left.uses(product.column) || !product.right.uses(product.column))
    return remarks.missed("gemm", "both factors, or neither, vary along the result's last axis");
  if (microKernelsFor(target, product.accumulator()).empty())
    return remarks.missed("gemm", "no micro-kernel sums in the result's type");
  for (unsigned loop : product.walkedBy(product.resultMap))
    if (loop != product.column)
      (product.right.uses(loop) ? product.batch : product.rows).push_back(loop);
  product.depth = nn::reductionLoopsOf(product.resultMap, product.left.map);
  return product;
}

bool suitsPacking(const Contraction &product) {
  const Contraction::Factor &weights = product.right;
  return !isThin(product) && weights.map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         llvm::all_of(nn::shapeOf(weights.tensor),
                      [](const nn::Size &size) { return size.constant().has_value(); }) &&
         llvm::all_of(product.depth, [&](unsigned loop) { return weights.uses(loop); });
}

bool suitsUnpacked(const Contraction &product, const Remarks &remarks) {
  if (isThin(product))
    remarks.missed("gemm", "the result has fewer than " + Twine(kMinColumns) + " columns");
  else if (product.countOf(product.rows) == 1)
    remarks.missed("gemm", "with one row, packing in each call would cost as much as the product");
  else
    return true;
  return false;
}

SmallVector<Tile, 2> findTiles(const Contraction &product, bool isPacked, const Target &target,
                               const Remarks &remarks) {
  SmallVector<Tile, 2> tiles;
  for (const MicroKernel *kernel : microKernelsFor(target, product.accumulator())) {
    if (!holds(kernel->left, product, /*isLeft=*/true) ||
        !holds(kernel->right, product, /*isLeft=*/false)) {
      remarks.missed(kernel->name, "the operands are not in its formats");
    } else if (!isPacked && !kernel->hasPlainPanels()) {
      remarks.missed(kernel->name, "it needs constant weights");
    } else if (kernel->depthPerStep > 1 && product.depth.empty()) {
      remarks.missed(kernel->name, "the product has no depth");
    } else {
      tiles.push_back(Tile::choose(*kernel, target, product.columns(), product.init.getContext()));
      if (kernel->hasPlainPanels())
        break;
    }
  }
  return tiles;
}

Value buildGemm(ImplicitLocOpBuilder &builder, Contraction product, const Tile &tile,
                const PackedWeights *packed) {
  Value zeroPoint;
  if (tile.left.isInteger(8))
    zeroPoint = dropZeroPoint(builder, product.left, tile.kernel->left == Format::U8);
  SmallVector<Value> operands{product.left.tensor, product.right.tensor, product.init};
  product.right.isUnsigned &= !packed;
  GemmOp::Properties properties = product.propertiesFor<GemmOp>(builder);
  properties.microkernel = tile.attribute();
  properties.operandSegmentSizes = {1, 1, 1};
  if (packed) {
    properties.packed_from = builder.getDenseI64ArrayAttr(llvm::map_to_vector(
        nn::shapeOf(product.right.tensor), [](const nn::Size &size) { return size.estimate(); }));
    operands[1] = packed->panels;
    operands.append(packed->patches);
    for (Value table : {packed->scales, packed->zeroPoints})
      if (table)
        operands.push_back(table);
    properties.fields = packed->fields;
    properties.operandSegmentSizes = {
        1, 1, 1, int(packed->patches.size()), bool(packed->scales), bool(packed->zeroPoints)};
  }
  Value sums = GemmOp::create(builder, product.init.getType(), operands, properties);
  return zeroPoint ? subtractZeroPoint(builder, product, sums, zeroPoint, packed->columnSums)
                   : sums;
}

std::string describe(const Tile &tile) {
  return llvm::formatv("gemm with the micro-kernel {0} on a tile of {1}x{2}", tile.kernel->name,
                       tile.rows, tile.width());
}

} // namespace stickle::cpu
