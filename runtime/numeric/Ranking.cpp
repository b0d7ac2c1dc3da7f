// Sorts by the keys' digits, from the lowest to the highest.
#include "runtime/numeric/Ranking.h"

namespace stickle::runtime {
namespace {

constexpr int64_t kMaxInserted = 32;
/// So many places to write to still fit the first-level cache.
constexpr int kMaxDigitBits = 11;

/// Exact, although the difference may not fit a Key.
template <typename Key> auto distance(Key from, Key to) {
  using Unsigned = std::make_unsigned_t<Key>;
  return Unsigned(to) - Unsigned(from);
}

} // namespace

template <typename Key> void Ranking<Key>::sort() {
  if (count <= kMaxInserted)
    return sortByInsertion();
  if (std::is_sorted(keys, keys + count))
    return;
  auto [least, greatest] = range();
  int bits = std::bit_width(distance(least, greatest));
  int digits = divideUp(bits, std::min<int>(std::bit_width(uint64_t(count)), kMaxDigitBits));
  int digitBits = divideUp(bits, digits);
  for (int shift = 0; shift < bits; shift += digitBits)
    sortByDigit(least, shift, digitBits);
}

template <typename Key> void Ranking<Key>::sortByInsertion() {
  for (int64_t next = 1, end = count; next < end; ++next) {
    Key key = keys[next];
    int64_t position = positions[next], place = next;
    for (; place > 0 && key < keys[place - 1]; --place) {
      keys[place] = keys[place - 1];
      positions[place] = positions[place - 1];
    }
    keys[place] = key;
    positions[place] = position;
  }
}

template <typename Key> void Ranking<Key>::sortByDigit(Key least, int shift, int bits) {
  auto digitOf = [&](Key key) { return distance(least, key) >> shift & ((1U << bits) - 1); };
  const int64_t end = count;
  int64_t places[1 << kMaxDigitBits];
  std::fill_n(places, 1 << bits, 0);
  for (int64_t index = 0; index < end; ++index)
    ++places[digitOf(keys[index])];
  std::exclusive_scan(places, places + (1 << bits), places, int64_t{0});
  for (int64_t index = 0; index < end; ++index) {
    int64_t place = places[digitOf(keys[index])]++;
    spareKeys[place] = keys[index];
    sparePositions[place] = positions[index];
  }
  exchangeLists();
}

template class Ranking<int32_t>;
template class Ranking<int64_t>;

} // namespace stickle::runtime
