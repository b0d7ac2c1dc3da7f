// Reads a constant tensor into the compiler's own memory.
#pragma once

#include "Mlir.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

namespace stickle::nn {

/// `Number` must be the tensor's element type. Gives nothing for what is no constant, or is a long
/// run of one value, which takes no room in a file and could fill the memory here.
template <typename Number> std::optional<std::vector<Number>> readConstant(Value tensor) {
  constexpr int64_t kMaxRepeats = 64;
  if (DenseIntOrFPElementsAttr dense; matchPattern(tensor, m_Constant(&dense))) {
    if (dense.isSplat() && dense.size() > kMaxRepeats)
      return std::nullopt;
    return std::vector<Number>(dense.value_begin<Number>(), dense.value_end<Number>());
  }
  DenseResourceElementsAttr resource;
  if (!matchPattern(tensor, m_Constant(&resource)) ||
      resource.getData().size() / sizeof(Number) != size_t(resource.size()))
    return std::nullopt;
  std::vector<Number> numbers(resource.size());
  std::copy_n(resource.getData().data(), numbers.size() * sizeof(Number),
              reinterpret_cast<char *>(numbers.data()));
  return numbers;
}

} // namespace stickle::nn
