// Keeps the size expressions of a graph's tensors short.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

/// Gives each long expression a symbol of its own, and equal expressions the same one.
class SizeNames {
public:
  Tensor shorten(const Tensor &tensor);

private:
  Size shorten(const Size &size);

  std::vector<std::pair<Size, Size>> names;
};

} // namespace stickle::onnx
