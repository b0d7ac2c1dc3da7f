// Reading a tensor between its elements.
#pragma once

#include "import/onnx/values/Scalar.h"

namespace stickle::onnx {

/// Keys' cubic convolution kernel if `cubic` gives its coefficient, and otherwise the linear one.
struct Filter {
  std::optional<double> cubic;

  int64_t radius() const { return cubic ? 2 : 1; }
  Scalar weightAt(const Scalar &distance) const {
    Scalar d = abs(distance);
    if (!cubic)
      return max(1 - d, 0);
    double a = *cubic;
    return select(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1,
                  select(d < 2, (((d - 5) * d + 8) * d - 4) * a, 0));
  }
};

/// A whole float as an index. NaN and huge numbers become indices that are far out of any range.
inline Scalar toIndex(const Scalar &whole) {
  constexpr double kFar = 0x1p30;
  return select(whole > -kFar, min(whole, kFar), -kFar).to(DType::Int32).to(DType::Index);
}

} // namespace stickle::onnx
