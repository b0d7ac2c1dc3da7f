// A hash table that the compiler fills and a library reads, perhaps in another byte order.
//
// It has a power of two of slots, at most half of them used. A slot holds the position of a key in
// a list, or -1. A key's slot is the first free one from its hash on. The seed comes from all the
// keys, so that no list of keys can be made to collide.
#pragma once

#include <cstdint>
#include <string_view>

namespace stickle::runtime {

/// The last steps of the SplitMix64 generator, which make every bit depend on all others.
constexpr uint64_t hashKey(uint64_t seed, int64_t key) {
  uint64_t bits = seed ^ static_cast<uint64_t>(key);
  bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
  bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
  return bits ^ bits >> 31;
}

constexpr uint64_t hashKey(uint64_t seed, std::string_view key) {
  uint64_t hash = hashKey(seed, std::ssize(key)), word = 0;
  for (size_t place = 0; place < key.size(); ++place) {
    word = word << 8 | static_cast<uint8_t>(key[place]);
    if (place % 8 == 7 || place + 1 == key.size())
      hash = hashKey(hash, static_cast<int64_t>(word));
  }
  return hash;
}

/// The slot whose position `isKey` accepts, or else the free one where the key belongs.
template <typename Slot, typename IsKey>
Slot &findSlot(Slot *slots, int64_t slotCount, uint64_t hash, IsKey isKey) {
  for (;; ++hash)
    if (Slot &slot = slots[hash & (slotCount - 1)]; slot < 0 || isKey(slot))
      return slot;
}

/// A trie of n-grams is such a table, of the edges that lead on from a node by a word.
constexpr int64_t edgeKey(int64_t node, int64_t word) { return node << 32 | word; }

} // namespace stickle::runtime
