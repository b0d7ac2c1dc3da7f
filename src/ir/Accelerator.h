// How a module says that it calls the accelerator.
#pragma once

#include "Mlir.h"

namespace stickle::nn {

/// On the module: 16 or 17, if it calls zDNN.
constexpr StringLiteral kAcceleratorAttr = "nn.accelerator";

/// Beside it: the nnpa::OpSet of the ops that it calls.
constexpr StringLiteral kAcceleratorOpsAttr = "nn.accelerator_ops";

/// Begins the callee of each `nn.call` that runs on the accelerator.
constexpr StringLiteral kZdnnCallPrefix = "stickleZdnn";

/// The function that may stand beside `@main`, and computes the same on the CPU alone.
constexpr StringLiteral kFallbackName = "fallback";

/// The private function that stands beside `@main` if calls of different sizes are placed
/// differently. It takes sizes, and returns a position in its kVariantsAttr.
constexpr StringLiteral kChooserName = "choose_variant";
/// On the chooser: the public functions that compute the model, of which `@main` is the last.
constexpr StringLiteral kVariantsAttr = "nn.variants";
/// On each argument of the chooser: the position of an input, and the axis whose size it is.
constexpr StringLiteral kInputAxisAttr = "nn.input_axis";

} // namespace stickle::nn
