// Complex numbers, vectors of them, and the roots of unity.
#pragma once

#include "runtime/numeric/Work.h"

#include <cmath>
#include <numbers>

namespace stickle::runtime {

/// A part is a number or a vector. std::complex takes no vectors, and multiplies slowly.
template <typename Part> struct Complex {
  Part real, imaginary;

  STICKLE_INLINE Complex operator+(const Complex &other) const {
    return {real + other.real, imaginary + other.imaginary};
  }
  STICKLE_INLINE Complex operator-(const Complex &other) const {
    return {real - other.real, imaginary - other.imaginary};
  }
  template <typename Other> STICKLE_INLINE Complex operator*(const Complex<Other> &other) const {
    return {real * other.real - imaginary * other.imaginary,
            real * other.imaginary + imaginary * other.real};
  }
  STICKLE_INLINE Complex operator*(std::floating_point auto factor) const {
    return {real * factor, imaginary * factor};
  }
  STICKLE_INLINE Complex conjugate() const { return {real, -imaginary}; }
  STICKLE_INLINE Complex timesI() const { return {-imaginary, real}; }
};

template <int lanes, typename Real>
STICKLE_INLINE inline Complex<Vector<Real, lanes>> loadComplex(const Complex<Real> *from) {
  const Real *parts = reinterpret_cast<const Real *>(from);
  auto low = load<lanes>(parts), high = load<lanes>(parts + lanes);
  return {shuffle<[](int lane) { return 2 * lane; }>(low, high),
          shuffle<[](int lane) { return 2 * lane + 1; }>(low, high)};
}

template <typename V, typename Real>
STICKLE_INLINE inline void storeComplex(const Complex<V> &numbers, Complex<Real> *to) {
  constexpr int lanes = kLanesOf<V>;
  Real *parts = reinterpret_cast<Real *>(to);
  auto [real, imaginary] = numbers;
  store(shuffle<[](int i) { return i / 2 + i % 2 * lanes; }>(real, imaginary), parts);
  store(shuffle<[](int i) { return (i + lanes) / 2 + (i + lanes) % 2 * lanes; }>(real, imaginary),
        parts + lanes);
}

/// The `order` points that divide the unit circle evenly. Each is the product of entries in two
/// short tables, so a call needs few sines and need keep nothing for the next.
class Roots {
public:
  /// A forward transform goes clockwise.
  Roots(Work &work, int64_t order, bool isInverse)
      : order(order), isInverse(isInverse), fineBits(std::bit_width(uint64_t(order)) / 2) {
    int64_t fineCount = int64_t{1} << fineBits, coarseCount = divideUp(order, fineCount);
    fine = work.allocate<Complex<double>>(fineCount + coarseCount);
    if (!fine)
      return;
    coarse = fine + fineCount;
    for (int64_t step = 0; step < fineCount; ++step)
      fine[step] = compute(step);
    for (int64_t step = 0; step < coarseCount; ++step)
      coarse[step] = compute(step << fineBits);
  }

  /// `step` is below the order.
  template <typename Real> STICKLE_INLINE Complex<Real> at(int64_t step) const {
    step *= stride;
    Complex<double> root = coarse[step >> fineBits] * fine[step & ((int64_t{1} << fineBits) - 1)];
    return {Real(root.real), Real(root.imaginary)};
  }

  /// The roots of an order that divides this one.
  Roots ofOrder(int64_t divisor) const {
    Roots fewer = *this;
    fewer.stride *= order / divisor;
    fewer.order = divisor;
    return fewer;
  }

  /// The first `count` roots.
  template <typename Real> const Complex<Real> *tabulate(Work &work, int64_t count) const {
    auto *table = work.allocate<Complex<Real>>(count);
    for (int64_t step = 0; table && step < count; ++step)
      table[step] = at<Real>(step);
    return table;
  }

  int64_t order;
  bool isInverse;

private:
  /// From the nearest quarter turn, where the angle is small and so loses no digits.
  Complex<double> compute(int64_t step) const {
    int64_t quarters = (4 * step + order / 2) / order;
    double angle = std::numbers::pi / 2 * (double(4 * step - quarters * order) / order);
    Complex<double> root{std::cos(angle), std::sin(angle)};
    for (; quarters > 0; --quarters)
      root = root.timesI();
    return isInverse ? root : root.conjugate();
  }

  int fineBits;
  int64_t stride = 1;
  Complex<double> *fine, *coarse = nullptr;
};

} // namespace stickle::runtime
