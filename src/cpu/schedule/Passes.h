// The step that turns tensor ops into kernels.
#pragma once

#include "Mlir.h"
#include "target/Target.h"

namespace stickle::cpu {

/// Replaces every tensor computation of `@main` by launches of fused, vectorized kernels.
LogicalResult outlineKernels(ModuleOp module, const Target &target);

} // namespace stickle::cpu
