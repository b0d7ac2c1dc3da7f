// The reductions that other families of operators use.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

struct Extreme {
  bool isGreatest = true, takesLast = false;
};

/// The index of the greatest or least element along an axis, which is kept. NaN beats any number.
Tensor findExtreme(const Tensor &input, int64_t axis, Extreme wanted);

} // namespace stickle::onnx
