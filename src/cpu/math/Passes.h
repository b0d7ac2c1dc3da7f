// The steps that spell out the arithmetic that a CPU has no instruction for, or would trap on.
#pragma once

#include "Mlir.h"
#include "target/Target.h"

namespace stickle::cpu {

/// Makes integer division total, so that no input can trap.
LogicalResult guardDivisions(ModuleOp module);

/// Rewrites the `math` ops and `nn` activations, on scalars and 1-D vectors, that are not an
/// instruction of `target`. Afterwards, floats that it cannot compute in are only moved and
/// bitcast.
LogicalResult expandMath(ModuleOp module, const Target &target, Precision precision);

} // namespace stickle::cpu
