// The constants of a library. They stay where they lie until they stream into the output file.
#pragma once

#include "Mlir.h"

#include <deque>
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
  /// Needs nothing of MLIR's but the constants' bytes, so any thread may call it.
  void write(raw_ostream &stream, bool bigEndian) const;

private:
  struct Entry {
    int64_t offset, repeats;
    unsigned elementBytes;
    ArrayRef<char> bytes;
    /// Holds `bytes` if the attribute has them in another form.
    std::vector<char> storage;
  };

  /// In the order in which they are stored.
  std::deque<Entry> entries;
  DenseMap<Attribute, int64_t> offsets;
  /// The first resource of each element width and contents. Comparing reads only until they differ.
  std::map<std::pair<unsigned, StringRef>, ElementsAttr> resources;
  int64_t endOffset = 0, repeatedBytes = 0;
};

} // namespace stickle::emit
