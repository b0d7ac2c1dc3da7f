// Finds the true flags, for NonZero and Compress. Counting them first tells each block where its
// own go, so threads can share the blocks.
#include "runtime/numeric/Work.h"

#include <numeric>

namespace stickle::runtime {
namespace {

/// A caller's true may be any byte but zero.
template <int lanes> STICKLE_INLINE inline auto areTrue(Width<lanes>, const bool *flags) {
  return load<lanes>(reinterpret_cast<const int8_t *>(flags)) != 0;
}

/// Leaves the remainders of rising positions in their place, and writes the quotients. Neighbours
/// mostly have one quotient, so few need a division.
void splitOffAxis(int64_t size, int64_t count, int64_t *positions, int64_t *quotients) {
  for (int64_t index = 0, quotient = 0; index < count; ++index) {
    if (positions[index] >= (quotient + 1) * size) [[unlikely]]
      quotient = positions[index] / size;
    positions[index] -= quotient * size;
    quotients[index] = quotient;
  }
}

} // namespace

int32_t stickleComputeTrueCounts(Call *call, const char *, int64_t count, const bool *flags,
                                 int64_t *before) {
  int64_t blocks = divideUp(count, kFlagsPerBlock);
  return Work::perform(call, [&](Work work) {
    work.share({blocks, count / 16}, [&](auto lanes, int64_t block, char *) STICKLE_INLINE {
      int64_t begin = block * kFlagsPerBlock, found = 0;
      forEachVector<lanes>(begin, std::min(begin + kFlagsPerBlock, count),
                           [&](auto width, int64_t index) STICKLE_INLINE {
                             found += std::popcount(bitsOf(areTrue(width, flags + index)));
                           });
      before[block + 1] = found;
    });
    before[0] = 0;
    if (!work.hasFailed())
      std::partial_sum(before, before + blocks + 1, before);
  });
}

int32_t stickleComputeTruePlaces(Call *call, const char *, int64_t count, int64_t rank,
                                 const int64_t *shape, const bool *flags, const int64_t *before,
                                 int64_t *coordinates) {
  int64_t blocks = divideUp(count, kFlagsPerBlock), total = before[blocks];
  auto run = [&](auto lanes, int64_t block, char *) STICKLE_INLINE {
    auto rowOf = [&](int64_t axis) { return coordinates + axis * total + before[block]; };
    int64_t begin = block * kFlagsPerBlock, found = before[block + 1] - before[block];
    int64_t *next = rowOf(rank - 1);
    forEachWhere<lanes>(
        begin, found ? std::min(begin + kFlagsPerBlock, count) : begin,
        [flags](auto width, int64_t index) STICKLE_INLINE { return areTrue(width, flags + index); },
        [&](int64_t index) { *next++ = index; });
    for (int64_t axis = rank - 1; axis > 0; --axis)
      splitOffAxis(shape[axis], found, rowOf(axis), rowOf(axis - 1));
  };
  return Work::perform(call,
                       [&](Work work) { work.share({blocks, count / 8 + 2 * rank * total}, run); });
}

} // namespace stickle::runtime
