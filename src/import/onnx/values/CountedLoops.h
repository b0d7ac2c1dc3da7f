// Reads a loop's conditions as bounds on its step. TensorFlow's exporters write even a plain
// `for t in range(T)` as a Loop that tests `float(t + 1) < float(T)` after each step.
#pragma once

#include "import/onnx/values/Scalar.h"

namespace stickle::onnx {

/// Whether `condition` is known to say no more than `0 < size`.
bool saysPositive(const Scalar &condition, const Size &size);

/// How many steps a loop takes, if it takes at most `limit` and its condition `continues` only
/// compares `position` with sizes that `isFixed` accepts. It may build a check.
std::optional<Size> countSteps(const Size &limit, const Scalar &continues, const Size &position,
                               function_ref<bool(const Size &)> isFixed);

} // namespace stickle::onnx
