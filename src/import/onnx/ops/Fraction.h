// Ratios that are kept as two whole numbers, for formulas whose result picks an index.
#pragma once

#include "import/onnx/values/Scalar.h"

namespace stickle::onnx {

/// Both parts are whole float64 numbers, whose sums and products are exact up to 2^53. A formula
/// that divides once, at its end, is then exact wherever its value is whole or a half.
struct Fraction {
  /// A denominator of 0 counts as 1.
  Fraction(const Size &numerator, const Size &denominator = 1);
  /// The simple fraction that a float32 was rounded from, such as 1/3 for 0.33333334.
  static Fraction behind(const Scalar &number);

  Scalar value() const { return numerator / denominator; }

  Scalar numerator, denominator;
};

inline Scalar toDouble(const Scalar &number) { return number.to(DType::Float64); }

} // namespace stickle::onnx
