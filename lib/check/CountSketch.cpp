#include "lib/check/CountSketch.h"

#include "lib/check/Distance.h"

namespace stickle::check {
namespace {

/// A prime, so that the elements of one channel spread over all buckets.
constexpr uint64_t kBuckets = 2039;
/// From here on a value is a mask or an infinity, and would drown all else in its bucket.
constexpr float kHuge = 1e30f;

/// One bit of SplitMix64's finalizer.
double signAt(uint64_t position) {
  position *= 0x9E3779B97F4A7C15;
  position = (position ^ position >> 30) * 0xBF58476D1CE4E5B9;
  return 1 - 2 * static_cast<int>((position ^ position >> 27) * 0x94D049BB133111EB >> 63);
}

} // namespace

void CountSketch::add(std::span<const float> elements) {
  buckets.resize(std::min(count + elements.size(), kBuckets));
  for (double element : elements) {
    if (std::abs(element) < kHuge) {
      buckets[count % kBuckets] += signAt(count) * element;
      squares += element * element;
    } else {
      ++omitted;
    }
    ++count;
  }
}

double CountSketch::relativeErrorFrom(const CountSketch &expected) const {
  if (count != expected.count)
    return NAN;
  if (omitted != expected.omitted)
    return INFINITY;
  double differenceSquares = 0;
  for (size_t bucket = 0; bucket < buckets.size(); ++bucket)
    differenceSquares += std::pow(buckets[bucket] - expected.buckets[bucket], 2);
  return ratioOfNorms(differenceSquares, expected.squares);
}

} // namespace stickle::check
