// Finds the activations that exporters spell out, so that later stages see them whole.
#pragma once

#include "Mlir.h"

namespace stickle::simplify {

/// Makes nn.sigmoid, nn.gelu and nn.tanh_gelu of any formula that computes one.
LogicalResult raiseActivations(ModuleOp module);

/// Makes linalg.softmax of a maximum, a difference, an exponential, a sum and a quotient.
LogicalResult raiseSoftmax(ModuleOp module);

} // namespace stickle::simplify
