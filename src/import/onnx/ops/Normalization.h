// The steps that the normalizations share.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

/// A tensor scaled to mean 0 and variance 1 over some axes, and the statistics that did it.
struct Standardized {
  Standardized(const Tensor &input, ArrayRef<int64_t> axes, double epsilon);
  /// `bias` may be null.
  Tensor rescale(const Tensor &scale, const Tensor &bias) const;

  Tensor values, average, inverseDeviation;
};

/// Divides by the root of the mean square over `axes`.
Tensor divideByRms(const Tensor &input, ArrayRef<int64_t> axes, double epsilon);

} // namespace stickle::onnx
