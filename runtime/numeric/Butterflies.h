// Stockham's fast Fourier transform, which needs no reordering. Each lane has a transform of its
// own, so all lanes take the same steps and none needs a shuffle.
#pragma once

#include "runtime/numeric/Complex.h"

namespace stickle::runtime {

/// A stage takes steps in proportion to its radix. Past this, Bluestein's way is quicker.
inline constexpr int64_t kMaxRadix = 61;

/// The radix of the next stage, or 0 if every factor is too large.
inline int64_t radixOf(int64_t length) {
  if (length % 4 == 0)
    return 4;
  for (int64_t radix = 2; radix <= kMaxRadix; ++radix)
    if (length % radix == 0)
      return radix;
  return 0;
}

inline bool hasOnlySmallFactors(int64_t length) {
  while (int64_t radix = radixOf(length))
    length /= radix;
  return length == 1;
}

template <typename Real, int lanes> class Butterflies {
public:
  using Lanes = Complex<Vector<Real, lanes>>;

  /// `roots` has all those of order `length`, which has only small factors.
  Butterflies(int64_t length, const Complex<Real> *roots, bool isInverse)
      : length(length), roots(roots), isInverse(isInverse) {}

  /// Works back and forth between two arrays, and gives the one with the result.
  STICKLE_INLINE Lanes *transform(Lanes *from, Lanes *to) const {
    for (int64_t done = 1; done < length; std::swap(from, to)) {
      int64_t radix = radixOf(length / done);
      if (radix == 4)
        runStage(Width<4>(), done, from, to);
      else if (radix == 2)
        runStage(Width<2>(), done, from, to);
      else if (radix == 3)
        runStage(Width<3>(), done, from, to);
      else if (radix == 5)
        runStage(Width<5>(), done, from, to);
      else
        runStage(radix, done, from, to);
      done *= radix;
    }
    return from;
  }

private:
  /// `done` is the product of the radices so far. `radix` is a Width where that is worth its code.
  template <typename Radix>
  STICKLE_INLINE void runStage(Radix radix, int64_t done, const Lanes *from, Lanes *to) const {
    const int64_t gap = length / radix;
    for (int64_t group = 0; group < gap; group += done) {
      for (int64_t index = 0; index < done; ++index) {
        const Lanes *terms = from + group + index;
        auto give = [&](int64_t frequency, const Lanes &sum) STICKLE_INLINE {
          to[group * radix + frequency * done + index] =
              frequency == 0 || group == 0 ? sum : sum * roots[group * frequency];
        };
        if constexpr (std::is_same_v<Radix, Width<4>>)
          combineFour(terms, gap, give);
        else if constexpr (std::is_same_v<Radix, Width<2>>)
          combineTwo(terms[0], terms[gap], give);
        else
          combineOdd(radix, terms, gap, give);
      }
    }
  }

  STICKLE_INLINE static void combineTwo(Lanes a, Lanes b, auto give) {
    give(0, a + b);
    give(1, a - b);
  }

  STICKLE_INLINE void combineFour(const Lanes *terms, int64_t gap, auto give) const {
    // Turning the other way is the same as taking the terms backwards.
    Lanes a = terms[0], b = terms[isInverse ? 3 * gap : gap];
    Lanes c = terms[2 * gap], d = terms[isInverse ? gap : 3 * gap];
    Lanes even = a + c, odd = b + d, across = a - c, turned = (b - d).timesI();
    give(0, even + odd);
    give(1, across - turned);
    give(2, even - odd);
    give(3, across + turned);
  }

  /// Opposite terms have the same cosines, and opposite frequencies the same products.
  STICKLE_INLINE void combineOdd(auto radix, const Lanes *terms, int64_t gap, auto give) const {
    const int64_t pairs = radix / 2;
    Lanes sums[kMaxRadix / 2], differences[kMaxRadix / 2], first = terms[0], total = first;
    for (int64_t pair = 0; pair < pairs; ++pair) {
      Lanes early = terms[(pair + 1) * gap], late = terms[(radix - 1 - pair) * gap];
      sums[pair] = early + late;
      differences[pair] = early - late;
      total = total + sums[pair];
    }
    give(0, total);
    for (int64_t frequency = 1; frequency <= pairs; ++frequency) {
      Lanes cosines = first, sines{};
      for (int64_t pair = 0, step = 0; pair < pairs; ++pair) {
        step += step + frequency < radix ? frequency : frequency - radix;
        cosines = cosines + sums[pair] * roots[step * gap].real;
        sines = sines + differences[pair] * roots[step * gap].imaginary;
      }
      give(frequency, cosines + sines.timesI());
      give(radix - frequency, cosines - sines.timesI());
    }
  }

  int64_t length;
  const Complex<Real> *roots;
  bool isInverse;
};

} // namespace stickle::runtime
