// The steps of a convolution, which its quantized, deformable and deprecated relatives share.
#pragma once

#include "import/onnx/ops/Window.h"

namespace stickle::onnx {

/// The window of a convolution with these weights.
Window windowOfWeights(Node &node, const Tensor &weights);
/// `input` is [N, C, ...] and `weights` [M, C / groups, ...]. The result has `contract`'s type.
Tensor convolve(const Tensor &input, const Tensor &weights, Window window, const Size &groups);
/// Adds a number to each channel, unless `bias` is null.
Tensor addPerChannel(const Tensor &input, const Tensor &bias);

} // namespace stickle::onnx
