// The loops of every scatter.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

/// Values that go to their own indices in the data, except along one axis. Those with the same
/// place are applied in order, however many threads there are.
struct Updates {
  using Combine =
      function_ref<Scalar(const Scalar &old, const Scalar &fresh, const Scalars &place)>;

  /// Combines each with what is at its place in a copy of `data`.
  Tensor applyTo(const Tensor &data, Combine combine) const;
  /// The mean of each element of `data` and its updates.
  Tensor averageInto(const Tensor &data) const;

  Tensor values;
  int64_t axis;
  /// Where the value at these indices goes along `axis`.
  function_ref<Scalar(const Scalars &at)> positionOf;
  /// Whether that is the same all along the last axis, so that it is asked only at index 0.
  bool movesRows;
};

} // namespace stickle::onnx
