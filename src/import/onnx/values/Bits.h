// Integers that share bytes.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

/// The list of all the numbers of `bits` bits in `bytes`, the first of each byte in its low bits.
/// Later stages read the bytes where they can, so that the list is seldom stored.
Tensor unpackBits(const Tensor &bytes, int64_t bits, bool isUnsigned = true);

} // namespace stickle::onnx
