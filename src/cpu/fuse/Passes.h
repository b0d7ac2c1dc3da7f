// The steps that prepare for fusion.
#pragma once

#include "Mlir.h"

namespace stickle::cpu {

/// Spells out softmax and concatenation in the ops that kernels are formed from.
LogicalResult decompose(ModuleOp module);

/// Hides where each of a tensor's many slices lies, so that their readers can share a kernel.
LogicalResult hideOffsets(ModuleOp module);

/// Makes two quicker reductions of a search for an index, and of a pool over a large window.
LogicalResult splitReductions(ModuleOp module);

/// Has a mean or a norm sum its terms again, scaled, where their sum is out of range.
LogicalResult rescaleSums(ModuleOp module);

} // namespace stickle::cpu
