// How far some numbers are from those that were expected.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

namespace stickle::check {

template <typename Sum> double ratioOfNorms(Sum squares, Sum referenceSquares) {
  Sum ratio = squares == 0 ? 0 : std::sqrt(squares / referenceSquares);
  return std::isnan(ratio) ? INFINITY : ratio;
}

/// NaNs and infinities must be in the same places, or every error is infinite. The squares are
/// added up as `Sum`.
template <typename Sum = double> class Distance {
public:
  template <typename Number>
  void add(std::span<const Number> expected, std::span<const Number> actual) {
    for (size_t index = 0; index < expected.size(); ++index) {
      Sum wanted = expected[index], got = actual[index];
      if (!std::isfinite(wanted) || !std::isfinite(got)) {
        misplaced += wanted != got && !(std::isnan(wanted) && std::isnan(got));
        continue;
      }
      largest = std::max(largest, std::abs(got - wanted));
      differenceSquares += (got - wanted) * (got - wanted);
      expectedSquares += wanted * wanted;
      actualSquares += got * got;
    }
  }

  double absoluteError() const { return misplaced ? INFINITY : largest; }

  /// In the L2 norm.
  double relativeError() const {
    return misplaced ? INFINITY : ratioOfNorms(differenceSquares, expectedSquares);
  }

  /// Of the finite numbers.
  double cosine() const {
    double norms = std::sqrt(expectedSquares) * std::sqrt(actualSquares);
    if (differenceSquares == 0 || norms == 0)
      return differenceSquares == 0;
    return std::clamp((expectedSquares + actualSquares - differenceSquares) / 2 / norms, -1., 1.);
  }

  /// The places where only one side is NaN or infinite.
  int64_t misplaced = 0;

private:
  Sum largest = 0, differenceSquares = 0, expectedSquares = 0, actualSquares = 0;
};

} // namespace stickle::check
