// A node of an nn.forest is one 64-bit word, laid out so that a step of the walk needs no
// comparison and no branch. From the high bits to the low ones, it holds:
//
//              distance                    operand                   slot
//   a split    to its first child          all ones - threshold      of a key
//   a leaf     0                           its row of `leaves`       0
//
// A row's keys are spread over slots, shifted so that they line up with the operand. A step adds
// the slot's key to the word. The sum carries into the distance just when the key is above the
// threshold, and the second child follows the first, so the sum's distance leads to the next node.
//
// Each key has two slots. A missing key is 0 in the first and all ones in the second, so a split
// chooses by its slot which way a missing value goes. Slot 0 holds 0, so a walk stays at a leaf.
#pragma once

#include "llvm/ADT/bit.h"

#include <cstdint>

namespace stickle::nn {

struct ForestNode {
  uint64_t distance, operand, slot;
};

struct ForestNodeFormat {
  ForestNodeFormat(uint64_t keyCount, unsigned keyBits)
      : slotCount(1 + 2 * keyCount), slotBits(llvm::bit_width(slotCount - 1)), keyBits(keyBits) {}

  static uint64_t slotOf(uint64_t key, bool missingIsAbove) { return 1 + 2 * key + missingIsAbove; }
  uint64_t slotMask() const { return (uint64_t{1} << slotBits) - 1; }
  uint64_t missingKey() const { return (uint64_t{1} << keyBits) - 1; }
  unsigned distanceShift() const { return slotBits + keyBits; }
  /// Whether there is room for a split whose first child is so far away.
  bool reaches(uint64_t distance) const {
    return distanceShift() + llvm::bit_width(distance + 1) <= 64;
  }

  uint64_t pack(const ForestNode &node) const {
    return node.distance << distanceShift() | node.operand << slotBits | node.slot;
  }
  ForestNode unpack(uint64_t word) const {
    return {word >> distanceShift(), word >> slotBits & missingKey(), word & slotMask()};
  }

  uint64_t slotCount;
  unsigned slotBits, keyBits;
};

} // namespace stickle::nn
