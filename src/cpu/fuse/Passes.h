// The step that prepares for fusion.
#pragma once

#include "Mlir.h"

namespace stickle::cpu {

/// Spells out softmax and concatenation in the ops that kernels are formed from.
LogicalResult decompose(ModuleOp module);

} // namespace stickle::cpu
