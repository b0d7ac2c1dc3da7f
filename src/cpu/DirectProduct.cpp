#include "cpu/DirectProduct.h"

namespace stickle::cpu {
namespace {

/// Gathering a window costs about as much as two columns of the product.
constexpr int64_t kFewestColumns = 4, kNarrowColumns = 16;
/// Storing a sum and loading it again costs about as much as four steps of depth.
constexpr int64_t kShallowDepth = 32;
/// Weights that fit the first-level cache need no blocking, if the rows fill many tiles.
constexpr int64_t kMostWeights = 6 << 10, kFewestRows = 256;

/// The innermost loop of `map` that has more than one iteration.
std::optional<unsigned> innermostLoop(AffineMap map, ArrayRef<nn::Size> loopSizes) {
  SmallVector<unsigned> loops = nn::loopsOf(map);
  llvm::erase_if(loops, [&](unsigned loop) { return loopSizes[loop] == 1; });
  return loops.empty() ? std::nullopt : std::optional(loops.back());
}

bool shareAnIndex(AffineMap map, unsigned first, unsigned second) {
  return llvm::any_of(map.getResults(), [&](AffineExpr index) {
    return index.isFunctionOfDim(first) && index.isFunctionOfDim(second);
  });
}

bool paysOff(const DirectProduct &product, AffineMap dataMap) {
  if (dataMap.isFunctionOfDim(product.column))
    return nn::hasWindow(dataMap) && innermostLoop(dataMap, product.loopSizes) == product.column;
  std::optional<int64_t> columns = product.loopSizes[product.column].constant();
  std::optional<int64_t> depth = product.countOf(product.depth).constant();
  if (!isa<BlockArgument>(product.data.value) || !product.data.value.getType().isF32() ||
      !columns || !depth || *columns < kFewestColumns)
    return false;
  if (product.slides)
    return *columns <= kNarrowColumns ||
           (*depth <= kShallowDepth && *depth * *columns <= kMostWeights);
  std::optional<int64_t> weights =
      nn::product(nn::shapeOf(product.weights.operand->get())).constant();
  return weights && *weights <= kMostWeights &&
         product.countOf(product.rows).estimate() >= kFewestRows;
}

} // namespace

std::optional<DirectProduct> DirectProduct::match(Operation *candidate) {
  auto op = dyn_cast<linalg::GenericOp>(candidate);
  auto factors = op ? nn::matchMultiplyAdd(op) : std::nullopt;
  if (!factors)
    return std::nullopt;
  DirectProduct product{
      .op = op, .data = (*factors)[0], .weights = (*factors)[1], .loopSizes = nn::loopSizesOf(op)};
  auto isTrivial = [&](unsigned loop) { return product.loopSizes[loop] == 1; };
  SmallVector<unsigned> loops = nn::loopsOf(nn::resultMapOf(op));
  llvm::erase_if(loops, isTrivial);
  if (loops.empty())
    return std::nullopt;
  product.column = loops.pop_back_val();

  AffineMap dataMap = op.getMatchingIndexingMap(product.data.operand);
  AffineMap weightsMap = op.getMatchingIndexingMap(product.weights.operand);
  auto suitsWeights = [&](AffineMap map) {
    return !nn::hasWindow(map) && map.isFunctionOfDim(product.column);
  };
  if (!suitsWeights(weightsMap)) {
    std::swap(product.data, product.weights);
    std::swap(dataMap, weightsMap);
  }
  auto selectsWeights = [&](unsigned loop) { return weightsMap.isFunctionOfDim(loop); };
  while (!loops.empty() && selectsWeights(loops.back()))
    product.groups.insert(product.groups.begin(), loops.pop_back_val());
  if (!suitsWeights(weightsMap) || loops.empty())
    return std::nullopt;

  product.depth = nn::reductionLoopsOf(op, dataMap);
  llvm::erase_if(product.depth, isTrivial);
  auto *tap = llvm::find_if(
      product.depth, [&](unsigned loop) { return shareAnIndex(dataMap, loop, loops.back()); });
  product.slides = tap != product.depth.end();
  if (product.slides)
    std::rotate(tap, tap + 1, product.depth.end());
  do {
    product.rows.insert(product.rows.begin(), loops.pop_back_val());
  } while (!product.slides && !loops.empty() && !selectsWeights(loops.back()));
  product.outer = loops;
  return paysOff(product, dataMap) ? std::optional(product) : std::nullopt;
}

nn::Shape DirectProduct::sizesOf(ArrayRef<unsigned> loops) const {
  return llvm::map_to_vector<4>(loops, [&](unsigned loop) { return loopSizes[loop]; });
}

bool DirectProduct::isAligned() const {
  return innermostLoop(linalg::GenericOp(op).getMatchingIndexingMap(weights.operand), loopSizes) ==
         column;
}

} // namespace stickle::cpu
