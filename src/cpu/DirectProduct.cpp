#include "cpu/DirectProduct.h"

namespace stickle::cpu {
namespace {

/// Gathering a window costs about as much as two columns of the product.
constexpr int64_t kNarrowColumns = 16;
/// Storing a sum and loading it again costs about as much as four steps of depth.
constexpr int64_t kShallowDepth = 32;
/// Weights that fit the first-level cache need no blocking, if the rows fill many tiles.
constexpr int64_t kMaxWeights = 6 << 10, kMinRows = 256;

bool isContiguousInColumns(const DirectProduct &product, const nn::Factor &factor) {
  SmallVector<unsigned> loops = product.walkedBy(product.mapOf(factor));
  return !loops.empty() && loops.back() == product.column;
}

bool shareAnIndex(AffineMap map, unsigned first, unsigned second) {
  return llvm::any_of(map.getResults(), [&](AffineExpr index) {
    return index.isFunctionOfDim(first) && index.isFunctionOfDim(second);
  });
}

bool paysOff(const DirectProduct &product) {
  if (product.uses(product.left, product.column))
    return nn::hasWindow(product.mapOf(product.left)) &&
           isContiguousInColumns(product, product.left);
  std::optional<int64_t> columns = product.loopSizes[product.column].constant();
  std::optional<int64_t> depth = product.countOf(product.depth).constant();
  if (!isa<BlockArgument>(product.left.value) || !product.left.value.getType().isF32() ||
      !columns || !depth || *columns < kMinColumns)
    return false;
  if (product.slides)
    return *columns <= kNarrowColumns ||
           (*depth <= kShallowDepth && *depth * *columns <= kMaxWeights);
  std::optional<int64_t> weights =
      nn::product(nn::shapeOf(product.right.operand->get())).constant();
  return weights && *weights <= kMaxWeights && product.countOf(product.rows).estimate() >= kMinRows;
}

} // namespace

std::optional<DirectProduct> DirectProduct::match(Operation *op) {
  std::optional<SumOfProducts> sum = SumOfProducts::match(op);
  if (!sum)
    return std::nullopt;
  DirectProduct product{std::move(*sum)};
  auto suitsWeights = [&](const nn::Factor &factor) {
    return !nn::hasWindow(product.mapOf(factor)) && product.uses(factor, product.column);
  };
  if (!suitsWeights(product.right))
    std::swap(product.left, product.right);

  SmallVector<unsigned> loops = product.walkedBy(nn::resultMapOf(product.op));
  loops.pop_back();
  while (!loops.empty() && product.uses(product.right, loops.back()))
    product.groups.insert(product.groups.begin(), loops.pop_back_val());
  if (!suitsWeights(product.right) || loops.empty())
    return std::nullopt;

  AffineMap dataMap = product.mapOf(product.left);
  product.depth = nn::dropUnitLoops(nn::reductionLoopsOf(product.op, dataMap), product.loopSizes);
  auto *tap = llvm::find_if(
      product.depth, [&](unsigned loop) { return shareAnIndex(dataMap, loop, loops.back()); });
  product.slides = tap != product.depth.end();
  if (product.slides)
    std::rotate(tap, tap + 1, product.depth.end());
  do {
    product.rows.insert(product.rows.begin(), loops.pop_back_val());
  } while (!product.slides && !loops.empty() && !product.uses(product.right, loops.back()));
  product.outer = loops;
  return paysOff(product) ? std::optional(product) : std::nullopt;
}

bool DirectProduct::isAligned() const { return isContiguousInColumns(*this, right); }

} // namespace stickle::cpu
