#include "cpu/SumOfProducts.h"

namespace stickle::cpu {

std::optional<SumOfProducts> SumOfProducts::match(Operation *candidate) {
  auto op = dyn_cast<linalg::GenericOp>(candidate);
  auto factors = op ? nn::matchMultiplyAdd(op) : std::nullopt;
  if (!factors)
    return std::nullopt;
  SumOfProducts product{op, (*factors)[0], (*factors)[1], nn::loopSizesOf(op)};
  SmallVector<unsigned> loops = product.walkedBy(nn::resultMapOf(op));
  if (loops.empty())
    return std::nullopt;
  product.column = loops.back();
  return product;
}

AffineMap SumOfProducts::mapOf(const nn::Factor &factor) const {
  return linalg::GenericOp(op).getMatchingIndexingMap(factor.operand);
}

nn::Shape SumOfProducts::sizesOf(ArrayRef<unsigned> loops) const {
  return llvm::map_to_vector<4>(loops, [&](unsigned loop) { return loopSizes[loop]; });
}

void LoopIndices::set(ArrayRef<unsigned> group, const nn::Size &position) {
  for (auto [loop, index] :
       llvm::zip_equal(group, nn::delinearize(position, product.sizesOf(group))))
    indices[loop] = index;
}

} // namespace stickle::cpu
