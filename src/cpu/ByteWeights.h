// 16-bit weights as bytes, with a list of patches for the few that do not fit.
#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <cstdint>
#include <optional>
#include <vector>

namespace stickle::cpu {

struct ByteWeights {
  /// What a byte lacks of its weight.
  struct Patch {
    int32_t depth, column, remainder;
  };
  struct Sizes {
    int64_t batches, panels, pairs, width, columns;
  };

  /// From [batches, panels, pairs, width, 2]. Whatever unsigned bytes they multiply, the products
  /// of half a quad then fit 16 bits when summed over `narrowSteps` quads. Gives nothing if the
  /// patches would cost more than that saves.
  static std::optional<ByteWeights> narrow(llvm::ArrayRef<int16_t> pairs, Sizes sizes,
                                           int64_t narrowSteps);

  /// [batches, panels, quads, width, 4]
  std::vector<int8_t> bytes;
  /// Each panel's patches begin at its entry of `starts`, and end at the next one.
  std::vector<Patch> patches;
  std::vector<int32_t> starts;
  /// [batches, columns], modulo 2^32
  std::vector<uint32_t> columnSums;
};

} // namespace stickle::cpu
