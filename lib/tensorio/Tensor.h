// A named tensor that owns its data.
#pragma once

#include "runtime/ElementTypes.h"

#include <span>
#include <string>
#include <vector>

namespace stickle::tensorio {

struct Tensor {
  std::string name;
  const ElementType *type = nullptr;
  std::vector<int64_t> shape;
  std::vector<char> data; ///< Dense, row-major, in this machine's byte order.

  int64_t size() const { return std::ssize(data) / type->bytes; }

  /// "float32[2, 3]"
  std::string describeType() const;

  void swapByteOrder();
};

/// Throws a Failure for a shape that no tensor can have.
int64_t countElements(std::span<const int64_t> shape);

} // namespace stickle::tensorio
