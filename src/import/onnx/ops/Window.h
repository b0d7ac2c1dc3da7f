// The window that convolutions and pools slide over the axes after the batch and the channels.
#pragma once

#include "import/SlidingWindow.h"
#include "import/onnx/Node.h"

namespace stickle::onnx {

struct Window : SlidingWindow {
  /// Reads `strides`, `dilations`, `pads` and `auto_pad`.
  Window(Node &node, const Shape &taps);
  /// Unit strides and dilations, without padding.
  explicit Window(const Shape &taps);

  /// Works out `output`, and the padding if it is automatic.
  void slideOver(const Shape &input, bool ceilMode = false);
  /// Pads the last axes of a tensor.
  Tensor pad(const Tensor &input, const Scalar &filler) const;

  Shape low, high, output;
  StringRef autoPad = "NOTSET";
  /// Whether an input may be just too short for one window.
  bool mayGiveNothing = false;
};

/// An attribute with `count` numbers, none below `least`, which is also the default.
Integers perAxis(Node &node, StringRef name, int64_t count, int64_t least);

} // namespace stickle::onnx
