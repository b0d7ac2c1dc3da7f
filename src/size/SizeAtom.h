// The part of Size that only its two source files see.
#pragma once

#include "size/Size.h"

namespace stickle::nn {

struct Size::Atom {
  enum Kind { Symbol, Dimension, FloorDiv, Min, Max, Broadcast, Product } kind;
  /// The index or the tensor of a leaf; null for the kinds that have two operands.
  Value value;
  unsigned axis = 0;
  Size lhs, rhs;
  /// Kept so that questions about a deep expression need not walk it.
  size_t hash = 0, parts = 0;
  bool isKnownNonNegative = false;

  /// Fills in the three above.
  void summarize();
  bool operator==(const Atom &other) const {
    if (this == &other)
      return true;
    if (hash != other.hash || kind != other.kind || value != other.value || axis != other.axis)
      return false;
    return (lhs == other.lhs && rhs == other.rhs) ||
           (kind != FloorDiv && lhs == other.rhs && rhs == other.lhs);
  }
  bool dependsOn(Value symbol) const {
    return value == symbol || lhs.dependsOn(symbol) || rhs.dependsOn(symbol);
  }
  /// No model needs a longer expression, but one that doubles at each op soon gets there.
  static constexpr size_t kMaxParts = 4096, kMaxFactors = 32;
  /// LLVM's loop passes take very long over an address with many more terms.
  static constexpr size_t kMaxTerms = 16;
  /// The terms and atoms that it takes to write `size` out.
  static size_t countParts(const Size &size);
  Value build(ImplicitLocOpBuilder &builder) const;
};

} // namespace stickle::nn
