// What generated code calls for the algorithms that are the same for every model: selecting,
// sorting, running sums, Fourier transforms and the sampling of regions. Each is the callee of an
// nn.call, and is pure: its outputs depend on its inputs alone, and never on the number of threads.
#pragma once

#include "runtime/Abi.h"

namespace stickle::runtime {

/// What an untyped pointer below points at. In order, -0 equals 0 and NaN is the greatest number.
enum class NumberType : int64_t { Float32, Float64, Int32, Int64 };

/// The flags that stickleComputeTrueCounts counts together.
inline constexpr int64_t kFlagsPerBlock = 1 << 14;

/// Which Fourier transform is taken. The inverse ones turn the other way, and do not divide.
enum class Fourier : int64_t {
  Forward,
  Inverse,
  /// This gives only the first `length / 2 + 1` frequencies.
  ForwardToHalf,
  /// This takes only those, and gives real numbers.
  InverseFromHalf,
};

extern "C" {

/// The positions of the `wanted` greatest or least numbers in each row, in order. Of equal numbers,
/// the earlier comes first.
int32_t stickleComputeTopK(Call *call, const char *node, NumberType type, int64_t takesGreatest,
                           int64_t rows, int64_t length, int64_t wanted, const void *numbers,
                           int64_t *positions);

/// Groups the equal ones among `rows` rows. Groups are numbered in the order of their numbers or,
/// unless `isSorted`, of their first rows. `firsts` and `counts` need room for `rows` groups.
int32_t stickleComputeUnique(Call *call, const char *node, NumberType type, int64_t isSorted,
                             int64_t rows, int64_t length, const void *numbers, int64_t *groupCount,
                             int64_t *groupOfRow, int64_t *firsts, int64_t *counts);

/// ONNX's NonMaxSuppression. `thresholds` has the overlap and the score to exceed, and the latter
/// counts only with `filters`. Each image and class gets a count, and a row of `most` in `kept`.
int32_t stickleComputeSuppression(Call *call, const char *node, int64_t images, int64_t classes,
                                  int64_t boxCount, int64_t most, int64_t areCentred,
                                  int64_t filters, const float *thresholds, const float *boxes,
                                  const float *scores, int64_t *counts, int64_t *kept);

/// How many flags are true before each block, and then in all.
int32_t stickleComputeTrueCounts(Call *call, const char *node, int64_t count, const bool *flags,
                                 int64_t *before);
/// The coordinates of the true flags, with a row for each axis. `rank` is at least 1.
int32_t stickleComputeTruePlaces(Call *call, const char *node, int64_t count, int64_t rank,
                                 const int64_t *shape, const bool *flags, const int64_t *before,
                                 int64_t *coordinates);

/// Along each row. Floats are summed in float64. The type is not Float64.
int32_t stickleComputeRunningSums(Call *call, const char *node, NumberType type,
                                  int64_t isExclusive, int64_t isReversed, int64_t rows,
                                  int64_t length, const void *numbers, void *sums);

/// Transforms each row of floats, and divides the results by `divisor`. A number of the signal has
/// 1 or 2 `parts`, the real one first.
int32_t stickleComputeFourier(Call *call, const char *node, NumberType type, Fourier kind,
                              int64_t rows, int64_t length, int64_t parts, int64_t divisor,
                              const void *signal, void *result);

/// ONNX's RoiAlign, on floats. A box is its left, top, width and height, in pixels, and its owner
/// is the number of its image. With a `ratio` of 0, the size of a bin decides its number of
/// samples.
int32_t stickleComputeRoiAlign(Call *call, const char *node, NumberType type, int64_t takesMaximum,
                               int64_t ratio, int64_t regions, int64_t channels, int64_t height,
                               int64_t width, int64_t binsDown, int64_t binsAcross,
                               const void *images, const void *boxes, const int64_t *owners,
                               void *results);
}

} // namespace stickle::runtime
