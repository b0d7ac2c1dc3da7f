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
  /// The UTF-8 of strings. `data` then holds an int64 for each, which says where it ends.
  std::string text;

  int64_t size() const { return std::ssize(data) / type->bytes; }

  bool holdsStrings() const { return type == &kStringType; }
  std::string_view stringAt(int64_t index) const;
  // These two leave the shape to the caller.
  void appendInteger(int64_t number);
  /// Throws a Failure if it is not UTF-8.
  void appendString(std::string_view string);

  /// "float32[2, 3]"
  std::string describeType() const;

  void swapByteOrder();
};

/// Throws a Failure for a shape that no tensor can have.
int64_t countElements(std::span<const int64_t> shape);

} // namespace stickle::tensorio
