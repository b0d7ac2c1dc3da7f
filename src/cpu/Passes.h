// The CPU back end.
#pragma once

#include "Mlir.h"
#include "target/Target.h"

namespace stickle::cpu {

/// Chooses Winograd's algorithm for the convolutions that gain from it.
LogicalResult useWinograd(ModuleOp module, const Target &target);

/// Rearranges constant operands into the order in which kernels read them.
LogicalResult packWeights(ModuleOp module, const Target &target);

/// Lets quantized products multiply bytes. Their weights must be packed and evaluated.
LogicalResult useBytes(ModuleOp module, const Target &target);

/// Spells out softmax and concatenation in the ops that kernels are formed from.
LogicalResult decompose(ModuleOp module);

/// Replaces every tensor computation of `@main` by launches of fused, vectorized kernels.
LogicalResult outlineKernels(ModuleOp module, const Target &target);

/// Makes integer division total, so that no input can trap.
LogicalResult guardDivisions(ModuleOp module);

} // namespace stickle::cpu
