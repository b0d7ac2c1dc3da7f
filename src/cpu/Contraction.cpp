#include "cpu/Contraction.h"

#include "cpu/DotProducts.h"
#include "dialect/cpu/Ops.h"

namespace stickle::cpu {
namespace {

bool isNarrow(const nn::Factor &factor) {
  unsigned bits = getElementTypeOrSelf(factor.operand->get()).getIntOrFloatBitWidth();
  Operation *cast = factor.value.getDefiningOp();
  return (isa_and_present<arith::ExtSIOp>(cast) && bits <= 16) ||
         (isa_and_present<arith::ExtUIOp>(cast) && bits < 16);
}

} // namespace

Tile Tile::choose(const Target &target, Type accumulator, const nn::Size &columns) {
  // A tile one vector wide loads a word for each multiply-add, which costs it about this much.
  constexpr double kNarrowSpeed = 0.85;
  constexpr int64_t kNarrowRows = 8;
  Tile tile{accumulator, accumulator, target.tuning.tileRows, target.tuning.tileVectors};
  tile.lanes = target.vectorBytes / tile.wordBytes();
  std::optional<int64_t> count = columns.constant();
  while (count && tile.vectors > 1 &&
         llvm::alignTo(*count, tile.width() / 2) <
             kNarrowSpeed * llvm::alignTo(*count, tile.width())) {
    tile.vectors /= 2;
    tile.rows = kNarrowRows;
  }
  return tile;
}

Tile Tile::narrowedTo(unsigned bits, const Target &target) const {
  Tile tile = *this;
  tile.factor = IntegerType::get(factor.getContext(), bits);
  tile.rows -= needsSpareRegister(target, tile.depthPerWord());
  return tile;
}

std::optional<Contraction> Contraction::match(Operation *op, const Target &target) {
  std::optional<SumOfProducts> sum = SumOfProducts::match(op);
  if (!sum)
    return std::nullopt;
  Type type = sum->left.value.getType();
  if (!type.isF32() && !type.isF64() && !type.isInteger(32) && !type.isInteger(64))
    return std::nullopt;

  Contraction product{std::move(*sum)};
  if (product.uses(product.left, product.column))
    std::swap(product.left, product.right);
  if (product.uses(product.left, product.column) || !product.uses(product.right, product.column))
    return std::nullopt;

  for (unsigned loop : product.walkedBy(nn::resultMapOf(product.op)))
    if (loop != product.column)
      (product.uses(product.right, loop) ? product.batch : product.rows).push_back(loop);
  product.depth = nn::reductionLoopsOf(product.op, product.mapOf(product.left));
  product.tile = Tile::choose(target, type, product.loopSizes[product.column]);
  if (!product.fitsSixteenBits())
    return product;
  Contraction narrow = product;
  auto patched = product.right.operand->get().getDefiningOp<PatchedOp>();
  narrow.tile = product.tile.narrowedTo(patched ? 8 : 16, target);
  narrow.tile.narrowSteps = patched ? patched.getNarrowSteps() : 0;
  // Packing pads the last word of depth, but gathering at run time does not.
  return narrow.isPacked() || (!patched && narrow.countOf(narrow.depth).mod(2) == 0) ? narrow
                                                                                     : product;
}

bool Contraction::fitsSixteenBits() const {
  return tile.accumulator.isInteger(32) && !depth.empty() && isNarrow(left) && isNarrow(right);
}

bool Contraction::isThin() const {
  constexpr int64_t kMinSteps = 16;
  return tile.accumulator.isFloat() && !depth.empty() &&
         loopSizes[column].constant().value_or(kMinColumns) < kMinColumns &&
         loopSizes[depth.back()].estimate() >= kMinSteps;
}

AffineMap Contraction::panelMap() const {
  MLIRContext *context = tile.accumulator.getContext();
  auto index = [&](unsigned loop) { return getAffineDimExpr(loop, context); };
  int64_t width = tile.width();

  SmallVector<AffineExpr> indices = llvm::map_to_vector(batch, index);
  indices.push_back(index(column).floorDiv(width));
  if (int64_t parts = tile.depthPerWord(); parts > 1) {
    AffineExpr step = getAffineConstantExpr(0, context);
    for (unsigned loop : depth) {
      if (!loopSizes[loop].constant())
        return {};
      step = step * loopSizes[loop].estimate() + index(loop);
    }
    indices.append({step.floorDiv(parts), index(column) % width, step % parts});
  } else {
    llvm::append_range(indices, llvm::map_range(depth, index));
    indices.push_back(index(column) % width);
  }
  return AffineMap::get(loopSizes.size(), 0, indices, context);
}

} // namespace stickle::cpu
