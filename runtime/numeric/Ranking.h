// Selects and sorts numbers, in time that is linear whatever their values. A number is first made a
// key, which is an integer of the same width and order.
#pragma once

#include "runtime/numeric/Work.h"

#include <cmath>
#include <limits>
#include <numeric>

namespace stickle::runtime {

template <typename Number> using KeyOf = std::conditional_t<sizeof(Number) == 4, int32_t, int64_t>;

/// Numbers, read as keys. Both zeros have one key, and every NaN has the greatest.
template <typename Number> struct Keys {
  using Key = KeyOf<Number>;

  Keys(const Number *numbers, bool greatestFirst) : numbers(numbers), flip(-Key(greatestFirst)) {}

  template <int lanes> STICKLE_INLINE Vector<Key, lanes> at(Width<lanes>, int64_t index) const {
    Vector<Key, lanes> key = load<lanes>(reinterpret_cast<const Key *>(numbers + index));
    if constexpr (std::is_floating_point_v<Number>) {
      constexpr Key kGreatest = std::numeric_limits<Key>::max();
      constexpr Key kInfinity = std::bit_cast<Key>(std::numeric_limits<Number>::infinity());
      Vector<Key, lanes> magnitude = key & kGreatest;
      key = magnitude > kInfinity ? kGreatest : key < 0 ? -magnitude : magnitude;
    }
    return key ^ flip;
  }
  STICKLE_INLINE Key operator[](int64_t index) const { return at(Width<1>(), index)[0]; }

  const Number *numbers;
  Key flip;
};

/// A list of keys and their positions. Equal keys stay in the order in which they were added.
template <typename Key> class Ranking {
public:
  static int64_t bytesFor(int64_t capacity) {
    return 2 * capacity * (sizeof(int64_t) + sizeof(Key));
  }
  Ranking(char *memory, int64_t capacity)
      : positions(reinterpret_cast<int64_t *>(memory)),
        keys(reinterpret_cast<Key *>(positions + 2 * capacity)),
        sparePositions(positions + capacity), spareKeys(keys + capacity) {}

  STICKLE_INLINE void add(Key key, int64_t position) {
    keys[count] = key;
    positions[count++] = position;
  }

  /// Drops all but the `wanted` least keys, and gives a bound on those.
  template <int lanes> STICKLE_INLINE Key keepLeast(int64_t wanted) {
    if (wanted >= count)
      return std::numeric_limits<Key>::max();
    auto [bound, ties] = findCut<lanes>(wanted);
    int64_t kept = 0;
    for (int64_t index = 0, end = count; index < end; ++index) {
      Key key = keys[index];
      keys[kept] = key;
      positions[kept] = positions[index];
      ties -= key == bound;
      kept += (key < bound) | ((key == bound) & (ties >= 0));
    }
    count = kept;
    return bound;
  }

  /// Starts a new list, and gives the old one's positions, which last until the new one is sorted.
  const int64_t *restart() {
    exchangeLists();
    count = 0;
    return sparePositions;
  }

  void sort();

  int64_t *positions;
  Key *keys;
  int64_t count = 0;

private:
  /// The wanted keys are those below `bound`, and the first `ties` that equal it.
  struct Cut {
    Key bound;
    int64_t ties;
  };

  /// Bisects the range of the keys. Counting takes no branch, unlike the usual partitioning.
  template <int lanes> STICKLE_INLINE Cut findCut(int64_t wanted) const {
    auto [low, high] = range();
    int64_t below = 0;
    while (low < high) {
      Key middle = std::midpoint(low, high);
      int64_t within = 0;
      forEachVector<lanes>(0, count, [&](auto width, int64_t index) STICKLE_INLINE {
        within += std::popcount(bitsOf(load<width>(keys + index) <= middle));
      });
      if (within == wanted)
        return {middle, wanted};
      if (within > wanted) {
        high = middle;
      } else {
        low = middle + 1;
        below = within;
      }
    }
    return {low, wanted - below};
  }

  STICKLE_INLINE std::pair<Key, Key> range() const {
    Key least = keys[0], greatest = keys[0];
    for (int64_t index = 1; index < count; ++index) {
      least = std::min(least, keys[index]);
      greatest = std::max(greatest, keys[index]);
    }
    return {least, greatest};
  }

  void exchangeLists() {
    std::swap(keys, spareKeys);
    std::swap(positions, sparePositions);
  }
  void sortByInsertion();
  void sortByDigit(Key least, int shift, int bits);

  int64_t *sparePositions;
  Key *spareKeys;
};

/// Finds the least few of many keys. They all lie in those blocks whose own least keys are the
/// least, so one quick pass over the whole leaves little to look at closely.
class Selection {
public:
  Selection(int64_t length, int64_t wanted) : length(length), wanted(wanted) {
    // This balances the work on the blocks' least keys against that in the chosen blocks.
    int64_t balanced = 4 * std::sqrt(double(length) / wanted);
    blockLength = std::max<int64_t>(balanced / kBlockUnit, 1) * kBlockUnit;
    blocks = length / blockLength;
    if (2 * blocks < 3 * wanted)
      blocks = 0;
  }

  /// Of the ranking that `run` needs.
  int64_t capacity() const {
    return blocks ? std::max(blocks, (wanted + 1) * blockLength) : length;
  }

  /// Leaves the wanted keys in `ranking`, sorted.
  template <int vectorBytes, typename Number, typename Key>
  STICKLE_INLINE void run(const Keys<Number> keys, Ranking<Key> &ranking) const {
    constexpr int lanes = vectorBytes / sizeof(Key);
    ranking.count = 0;
    for (int64_t block = 0; block < blocks; ++block) {
      Vector<Key, lanes> least = std::numeric_limits<Key>::max();
      for (int64_t index = block * blockLength, end = index + blockLength; index < end;
           index += lanes)
        least = __builtin_elementwise_min(least, keys.at(Width<lanes>(), index));
      ranking.add(__builtin_reduce_min(least), block);
    }
    Key bound = ranking.template keepLeast<lanes>(wanted);
    int64_t chosenCount = ranking.count;
    const int64_t *chosen = ranking.restart();
    // What follows the last whole block is always looked at.
    for (int64_t step = 0; step <= chosenCount; ++step) {
      int64_t begin = (step < chosenCount ? chosen[step] : blocks) * blockLength;
      forEachWhere<lanes>(
          begin, step < chosenCount ? begin + blockLength : length,
          [&](auto width, int64_t index) STICKLE_INLINE { return keys.at(width, index) <= bound; },
          [&](int64_t index) STICKLE_INLINE { ranking.add(keys[index], index); });
    }
    ranking.template keepLeast<lanes>(wanted);
    ranking.sort();
  }

private:
  /// Whole vectors on every target.
  static constexpr int64_t kBlockUnit = 32;

  int64_t length, wanted, blockLength, blocks;
};

} // namespace stickle::runtime
