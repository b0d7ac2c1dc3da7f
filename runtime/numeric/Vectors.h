// Vectors of any width, for every architecture.
//
// The runtime is built for the baseline CPU, so a function gets wider instructions only by being
// inlined into one of Work.h's. All that handles vectors is therefore marked STICKLE_INLINE.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#define STICKLE_INLINE __attribute__((always_inline))

// No vector is ever passed to a function that is left standing.
#pragma clang diagnostic ignored "-Wpsabi"

namespace stickle::runtime {

template <typename Element, int lanes>
using Vector = Element __attribute__((ext_vector_type(lanes)));

/// A number of lanes or of bytes, as the argument of a generic lambda.
template <int count> using Width = std::integral_constant<int, count>;

template <typename V> constexpr int kLanesOf = __builtin_vectorelements(V);

template <int lanes, typename Element>
STICKLE_INLINE inline Vector<Element, lanes> load(const Element *from) {
  Vector<Element, lanes> vector;
  __builtin_memcpy(&vector, from, sizeof(vector));
  return vector;
}

template <typename V> STICKLE_INLINE inline void store(V vector, void *to) {
  __builtin_memcpy(to, &vector, sizeof(vector));
}

template <typename Element, typename V> STICKLE_INLINE inline auto convert(V vector) {
  return __builtin_convertvector(vector, Vector<Element, kLanesOf<V>>);
}

/// Lane `i` of the result is lane `source(i)` of the two vectors laid end to end.
template <auto source, typename V> STICKLE_INLINE inline V shuffle(V first, V second) {
  return [&]<int... lane>(std::integer_sequence<int, lane...>) STICKLE_INLINE -> V {
    return __builtin_shufflevector(first, second, source(lane)...);
  }(std::make_integer_sequence<int, kLanesOf<V>>());
}

template <typename V> STICKLE_INLINE inline V reversed(V vector) {
  return shuffle<[](int lane) { return kLanesOf<V> - 1 - lane; }>(vector, vector);
}

/// Bit `i` says whether a comparison holds in lane `i`.
template <typename V> STICKLE_INLINE inline uint64_t bitsOf(V comparison) {
  constexpr int lanes = kLanesOf<V>;
  uint64_t bits = 0;
  if constexpr (std::endian::native == std::endian::little && lanes > 1) {
    auto flags = convert<bool>(comparison);
    __builtin_memcpy(&bits, &flags, sizeof(flags));
    return bits & ~uint64_t{0} >> (64 - lanes);
  }
  for (int lane = 0; lane < lanes; ++lane)
    bits |= uint64_t(comparison[lane] & 1) << lane;
  return bits;
}

/// Runs `step(width, index)` from `begin` to `end`, on whole vectors and then on single lanes.
template <int lanes>
STICKLE_INLINE inline void forEachVector(int64_t begin, int64_t end, auto step) {
  for (; begin + lanes <= end; begin += lanes)
    step(Width<lanes>(), begin);
#pragma clang loop vectorize(disable) unroll(disable)
  for (; begin < end; ++begin)
    step(Width<1>(), begin);
}

/// Visits, in order, each index at which the comparison `test(width, index)` holds.
template <int lanes>
STICKLE_INLINE inline void forEachWhere(int64_t begin, int64_t end, auto test, auto visit) {
  forEachVector<lanes>(begin, end, [&](auto width, int64_t first) STICKLE_INLINE {
    for (uint64_t bits = bitsOf(test(width, first)); bits; bits &= bits - 1)
      visit(first + std::countr_zero(bits));
  });
}

/// Exchanges the off-diagonal quarters of a square, then theirs, and so on.
template <typename V, int side, int half = side / 2>
STICKLE_INLINE inline void transpose(V (&square)[side]) {
  if constexpr (half > 0) {
#pragma unroll
    for (int line = 0; line < side; ++line) {
      if (line & half)
        continue;
      V upper = square[line], lower = square[line | half];
      square[line] = shuffle<[](int i) { return i & half ? side + i - half : i; }>(upper, lower);
      square[line | half] =
          shuffle<[](int i) { return i & half ? side + i : i + half; }>(upper, lower);
    }
    transpose<V, side, half / 2>(square);
  }
}

} // namespace stickle::runtime
