// The tables of GGUF's IQ formats, in which one code stands for a row of 4 or 8 small integers.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

struct Codebook;
/// They have 2048, 256, 512, 1024, 256 and 512 rows.
extern const Codebook kIq1S, kIq2Xxs, kIq2Xs, kIq2S, kIq3Xxs, kIq3S;

/// The row and the column must exist.
Scalar lookUp(const Codebook &codebook, const Scalar &row, const Scalar &column);

} // namespace stickle::onnx
