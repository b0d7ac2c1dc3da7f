// Probabilities of classes from those of their pairs, by the second method of Wu, Lin and Weng,
// "Probability estimates for multi-class classification by pairwise coupling" (2004).
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

/// `beats[row, i, j]` is the probability of class i, given that the class is i or j, and is 0 where
/// they are equal. The result is [rows, classes].
Tensor couplePairs(const Tensor &beats);

} // namespace stickle::onnx
