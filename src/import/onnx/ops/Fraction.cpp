#include "import/onnx/ops/Fraction.h"

namespace stickle::onnx {

Fraction::Fraction(const Size &numerator, const Size &denominator)
    : numerator(toDouble(numerator)), denominator(toDouble(Size::max(denominator, 1))) {}

// Takes the first convergent of the number's continued fraction that rounds to the number.
Fraction Fraction::behind(const Scalar &number) {
  // The golden ratio converges slowest, and reaches a float32's 24 bits within this many terms.
  constexpr int kMaxTerms = 19;
  Scalar single = number.to(DType::Float32), rest = toDouble(single);
  Fraction earlier(1), latest(1);
  earlier.denominator = toDouble(0);
  latest.numerator = floor(rest);
  for (int term = 1; term < kMaxTerms; ++term) {
    Scalar isFound = latest.value().to(DType::Float32) == single;
    if (isFound.integer() == 1)
      break;
    rest = 1 / (rest - floor(rest));
    for (Scalar Fraction::*part : {&Fraction::numerator, &Fraction::denominator}) {
      Scalar next = floor(rest) * latest.*part + earlier.*part;
      earlier.*part = std::exchange(latest.*part, select(isFound, latest.*part, next));
    }
  }
  return latest;
}

} // namespace stickle::onnx
