// How a module says that it calls the accelerator.
#pragma once

#include "Mlir.h"

namespace stickle::nn {

/// On the module: 16 or 17, if it calls zDNN.
constexpr StringLiteral kAcceleratorAttr = "nn.accelerator";

/// Begins the callee of each `nn.call` that runs on the accelerator.
constexpr StringLiteral kZdnnCallPrefix = "stickleZdnn";

/// The function that may stand beside `@main`, and computes the same on the CPU alone.
constexpr StringLiteral kFallbackName = "fallback";

} // namespace stickle::nn
