// What a library that was compiled with onnx-mlir's --profile-ir prints as it runs.
#pragma once

#include "runtime/include/stickle.h"

namespace stickle::runtime {

/// Prints a step in onnx-mlir's format, and where onnx-mlir would. `firstStartNs` is when the
/// call's first step began.
void reportStep(const stickle_step &step, int64_t firstStartNs);

} // namespace stickle::runtime
