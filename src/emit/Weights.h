// The constants of a library. They stay where they lie until they stream into the output file.
#pragma once

#include "Mlir.h"

#include <map>

namespace stickle::emit {

/// The symbol at the first byte of the weights, and the section that holds them.
constexpr StringLiteral kWeightsSymbol = "stickle.weights", kWeightsSection = ".weights";

class Weights {
public:
  /// Returns the offset of a tensor's elements, or fails on a form that has none to read.
  /// Equal tensors are stored once.
  FailureOr<int64_t> add(Location loc, ElementsAttr elements, int64_t alignment);
  int64_t sizeBytes() const { return endOffset; }
  void write(raw_ostream &stream, bool bigEndian) const;

private:
  /// Each tensor with its offset, in the order in which they are stored.
  std::vector<std::pair<ElementsAttr, int64_t>> entries;
  DenseMap<Attribute, int64_t> offsets;
  /// The first resource of each element width and contents. Comparing reads only until they differ.
  std::map<std::pair<unsigned, StringRef>, ElementsAttr> resources;
  int64_t endOffset = 0, repeatedBytes = 0;
};

} // namespace stickle::emit
