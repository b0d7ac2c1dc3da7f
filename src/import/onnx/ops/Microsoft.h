// What the files for ONNX Runtime's own operators share.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

/// `term` may be null.
Tensor plusOptional(const Tensor &tensor, const Tensor &term);

} // namespace stickle::onnx
