// The window that convolutions and pools slide over the axes after the batch and the channels.
#pragma once

#include "import/onnx/Node.h"

namespace stickle::onnx {

struct Window {
  /// Reads `strides`, `dilations`, `pads` and `auto_pad`.
  Window(Node &node, Shape kernel);
  /// Unit strides and dilations, without padding.
  explicit Window(Shape kernel);

  int64_t rank() const { return kernel.size(); }
  /// From the first tap to the last.
  Size extent(int64_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  /// Works out `output`, and the padding if it is automatic.
  void slideOver(const Shape &input, bool ceilMode = false);
  /// Pads the last axes of a tensor.
  Tensor pad(const Tensor &input, const Scalar &filler) const;
  /// Where the padded input is read, given the first of the loops over positions and over taps.
  Subscripts subscripts(int64_t firstPosition, int64_t firstTap) const;

  Shape kernel, low, high, output;
  Integers strides, dilations;
  StringRef autoPad = "NOTSET";
};

/// An attribute with `count` numbers, none below `least`, which is also the default.
Integers perAxis(Node &node, StringRef name, int64_t count, int64_t least);

} // namespace stickle::onnx
