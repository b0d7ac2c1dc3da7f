// The steps that prepare for fusion.
#pragma once

#include "Mlir.h"

namespace stickle::cpu {

/// Spells out softmax and concatenation in the ops that kernels are formed from.
LogicalResult decompose(ModuleOp module);

/// Makes two quicker reductions of a search for an index, and of a pool over a large window.
LogicalResult splitReductions(ModuleOp module);

} // namespace stickle::cpu
