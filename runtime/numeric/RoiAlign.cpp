// RoiAlign. All channels are sampled at the same places, so each takes a vector lane. A work item
// gathers each pixel that one region reads once, a line at a time, and interpolates between whole
// vectors.
#include "runtime/numeric/Work.h"

#include <cmath>
#include <span>
#include <utility>

// Whether a bin is just over a whole number of pixels must not depend on the target.
#pragma clang fp contract(off)

namespace stickle::runtime {
namespace {

/// Enough to repay the placing of the samples, and few enough that their planes stay in the cache.
constexpr int64_t kChannelsPerItem = 32;

/// The whole part of a number that may be out of range, or NaN.
int64_t clampToCount(double number, int64_t most) {
  return number > 0 ? int64_t(std::min<double>(number, most)) : 0;
}

/// One axis of the image and of the result.
struct Axis {
  /// Inside the image. Without a ratio, samples that share a bin are over half a pixel apart.
  int64_t mostSamples() const { return ratio > 0 ? bins * ratio : bins + 2 * (size + 4); }
  int64_t mostPixels() const { return std::min(size, 2 * mostSamples()); }

  int64_t size, bins, ratio;
};

/// Where one region is sampled along an axis. Samples outside the image are left out.
template <typename Real> class Samples {
public:
  /// It lies `share` of the way between two entries of `pixels`.
  struct Sample {
    int64_t low, high;
    Real share;
  };

  static int64_t bytesFor(const Axis &axis) {
    return (axis.bins + 1 + axis.mostPixels()) * sizeof(int64_t) +
           axis.mostSamples() * sizeof(Sample);
  }

  Samples(const Axis &axis, Real start, Real length, char *memory)
      : firsts(reinterpret_cast<int64_t *>(memory)), pixels(firsts + axis.bins + 1),
        samples(reinterpret_cast<Sample *>(pixels + axis.mostPixels())) {
    constexpr int64_t kMaxPerBin = 1 << 30;
    const Real binLength = length / axis.bins;
    perBin = axis.ratio > 0 ? axis.ratio : clampToCount(std::ceil(binLength), kMaxPerBin);
    int64_t count = firsts[0] = 0;
    for (int64_t bin = 0; bin < axis.bins; firsts[++bin] = count) {
      const Real binStart = start + bin * binLength;
      int64_t begin = 0, end = perBin;
      // A region far larger than the image costs no more than the image.
      if (axis.ratio <= 0 && perBin > axis.size) {
        begin = clampToCount((-2 - binStart) / binLength * perBin, perBin);
        end = clampToCount((axis.size + 2 - binStart) / binLength * perBin, perBin);
      }
      for (int64_t step = begin; step < end && count < axis.mostSamples(); ++step) {
        Real place = binStart + (step + Real(0.5)) * binLength / perBin;
        if (place >= -1 && place <= axis.size)
          samples[count++] = sampleAt(std::max<Real>(place, 0), axis.size - 1);
      }
    }
    listPixels({samples, samples + count});
  }

  std::span<const Sample> in(int64_t bin) const {
    return {samples + firsts[bin], samples + firsts[bin + 1]};
  }
  std::span<const int64_t> pixelsRead() const { return {pixels, pixels + pixelCount}; }

  /// With those outside the image.
  int64_t perBin;

private:
  static Sample sampleAt(Real place, int64_t last) {
    auto low = int64_t(place);
    return low < last ? Sample{low, low + 1, place - low} : Sample{last, last, 0};
  }

  /// Close samples share a run of pixels, and those far apart each get their own two.
  void listPixels(std::span<Sample> all) {
    if (all.empty())
      return;
    auto [least, greatest] = std::ranges::minmax(all, {}, &Sample::low);
    const int64_t first = least.low;
    const bool areClose = greatest.high - first < 2 * std::ssize(all);
    for (int64_t pixel = first; areClose && pixel <= greatest.high; ++pixel)
      pixels[pixelCount++] = pixel;
    for (Sample &sample : all) {
      for (int64_t *entry : {&sample.low, &sample.high}) {
        if (!areClose)
          pixels[pixelCount++] = *entry;
        *entry = areClose ? *entry - first : pixelCount - 1;
      }
    }
  }

  int64_t *firsts, *pixels;
  Sample *samples;
  int64_t pixelCount = 0;
};

/// Passes NaN on.
template <typename V> STICKLE_INLINE inline V greater(V a, V b) {
  return a > b || a != a ? a : b; // NOLINT(misc-redundant-expression): std::isnan takes no vectors.
}

template <typename Real> struct RoiAlign {
  /// Two lines of pixels, and the totals of a line of bins.
  int64_t linesBytes() const { return (2 * across.mostPixels() + across.bins) * kMaxVectorBytes; }

  void run(Work work) const {
    constexpr int64_t kCyclesPerResult = 4;
    work.share({divideUp(channels, kChannelsPerItem) * regions,
                regions * channels * down.bins * across.bins * kCyclesPerResult,
                linesBytes() + Samples<Real>::bytesFor(down) + Samples<Real>::bytesFor(across)},
               [&](auto vectorBytes, int64_t item, char *scratch) STICKLE_INLINE {
                 runItem<vectorBytes / sizeof(Real)>(item % regions,
                                                     item / regions * kChannelsPerItem, scratch);
               });
  }

  template <int lanes>
  STICKLE_INLINE void runItem(int64_t region, int64_t firstChannel, char *scratch) const {
    const Real *box = boxes + 4 * region;
    char *tables = scratch + linesBytes();
    Samples<Real> rows(down, box[1], box[3], tables);
    Samples<Real> columns(across, box[0], box[2], tables + Samples<Real>::bytesFor(down));
    using V = Vector<Real, lanes>;
    V *totals = reinterpret_cast<V *>(scratch), *lines = totals + across.bins;
    const int64_t area = down.size * across.size, binCount = down.bins * across.bins;
    const int64_t perBin = std::max<int64_t>(rows.perBin * columns.perBin, 1);
    const int64_t end = std::min(firstChannel + kChannelsPerItem, channels);
    for (int64_t channel = firstChannel; channel < end; channel += lanes) {
      const int64_t count = std::min<int64_t>(end - channel, lanes);
      const Real *firstPlane = images + (owners[region] * channels + channel) * area;
      // A sample lies between neighbouring entries, so the odd and the even each need one line.
      int64_t held[2] = {-1, -1};
      auto lineOf = [&](int64_t entry) STICKLE_INLINE {
        V *line = lines + (entry & 1) * columns.pixelsRead().size();
        if (std::exchange(held[entry & 1], entry) != entry)
          gather(firstPlane + rows.pixelsRead()[entry] * across.size, count, columns, line);
        return line;
      };
      Real *to = results + (region * channels + channel) * binCount;
      for (int64_t y = 0; y < down.bins; ++y) {
        for (int64_t x = 0; x < across.bins; ++x) {
          const bool areAllInside = std::ssize(rows.in(y)) * std::ssize(columns.in(x)) == perBin;
          totals[x] = takesMaximum && areAllInside ? Real(-INFINITY) : 0;
        }
        for (auto [top, bottom, share] : rows.in(y))
          pool(lineOf(top), lineOf(bottom), share, columns, totals);
        for (int64_t x = 0; x < across.bins; ++x, ++to) {
          V pooled = takesMaximum ? totals[x] : totals[x] / Real(perBin);
#pragma unroll
          for (int lane = 0; lane < lanes; ++lane)
            if (lane < count)
              to[lane * binCount] = pooled[lane];
        }
      }
    }
  }

  template <typename V>
  STICKLE_INLINE void gather(const Real *firstRow, int64_t count, const Samples<Real> &columns,
                             V *line) const {
    const Real *rows[kLanesOf<V>];
    for (int lane = 0; lane < kLanesOf<V>; ++lane)
      rows[lane] = firstRow + std::min<int64_t>(lane, count - 1) * down.size * across.size;
    for (int64_t column : columns.pixelsRead()) {
      V pixel;
#pragma unroll
      for (int lane = 0; lane < kLanesOf<V>; ++lane)
        pixel[lane] = rows[lane][column];
      *line++ = pixel;
    }
  }

  /// Takes in the samples that lie `v` of the way between two lines. As in ONNX, the maximum is
  /// over the weighted corners, and not over their sums.
  template <typename V>
  STICKLE_INLINE void pool(const V *upper, const V *lower, Real v, const Samples<Real> &columns,
                           V *totals) const {
    for (int64_t x = 0; x < across.bins; ++x) {
      V total = totals[x];
      for (auto [left, right, u] : columns.in(x)) {
        V a = upper[left] * ((1 - v) * (1 - u)), b = upper[right] * ((1 - v) * u);
        V c = lower[left] * (v * (1 - u)), d = lower[right] * (v * u);
        total = takesMaximum ? greater(total, greater(greater(a, b), greater(c, d)))
                             : total + (a + b + c + d);
      }
      totals[x] = total;
    }
  }

  const Real *images, *boxes;
  const int64_t *owners;
  Real *results;
  int64_t regions, channels;
  Axis down, across;
  bool takesMaximum;
};

} // namespace

int32_t stickleComputeRoiAlign(Call *call, const char *, NumberType type, int64_t takesMaximum,
                               int64_t ratio, int64_t regions, int64_t channels, int64_t height,
                               int64_t width, int64_t binsDown, int64_t binsAcross,
                               const void *images, const void *boxes, const int64_t *owners,
                               void *results) {
  auto align = [&]<typename Real>(Real) {
    RoiAlign<Real> task{static_cast<const Real *>(images),
                        static_cast<const Real *>(boxes),
                        owners,
                        static_cast<Real *>(results),
                        regions,
                        channels,
                        {height, binsDown, ratio},
                        {width, binsAcross, ratio},
                        takesMaximum != 0};
    return Work::perform(call, [&](Work work) { task.run(work); });
  };
  return type == NumberType::Float32 ? align(float()) : align(double());
}

} // namespace stickle::runtime
