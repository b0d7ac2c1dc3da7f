// Elementary functions and narrow floats as plain arithmetic. See docs/math.md.
#pragma once

#include "Mlir.h"
#include "target/Target.h"

namespace stickle::cpu {

/// Rewrites the `math` ops and `nn` activations, on scalars and 1-D vectors, that are not an
/// instruction of `target`. Afterwards, floats that it cannot compute in are only moved and
/// bitcast.
LogicalResult expandMath(ModuleOp module, const Target &target);

} // namespace stickle::cpu
