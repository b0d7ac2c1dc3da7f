// Conversions as Cast and QuantizeLinear define them, where they differ from C's.
#pragma once

#include "import/onnx/values/Scalar.h"

namespace stickle::onnx {

/// Rounds to a float type. With `saturate`, the 8-bit ones take their largest value on overflow.
Scalar toFloat(const Scalar &number, DType dtype, bool saturate);

} // namespace stickle::onnx
