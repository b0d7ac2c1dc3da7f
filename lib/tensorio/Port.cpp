#include "lib/tensorio/Port.h"

#include <algorithm>

namespace stickle::tensorio {

std::vector<Tensor> Port::makeAbsent() const {
  std::vector<Tensor> tensors;
  for (const stickle_tensor_info &part : parts) {
    Tensor zeros{part.name, findElementType(part.type), {part.shape, part.shape + part.rank}};
    std::ranges::replace(zeros.shape, STICKLE_DYNAMIC, 0);
    zeros.data.resize(countElements(zeros.shape) * zeros.type->bytes);
    tensors.push_back(std::move(zeros));
  }
  return tensors;
}

Tensor Port::makePresence(bool isPresent) const {
  return {parts.back().name, findElementType(STICKLE_BOOL), {}, {static_cast<char>(isPresent)}};
}

} // namespace stickle::tensorio
