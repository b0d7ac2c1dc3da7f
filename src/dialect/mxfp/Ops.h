// The TOSA op that MLIR 22 lacks.
#pragma once

#include "Mlir.h"

#include "mlir/Dialect/Tosa/IR/TosaOps.h"

#define GET_OP_CLASSES
#include "dialect/mxfp/Ops.h.inc"

namespace stickle::mxfp {

/// Adds the op to the TOSA dialect, whenever that is loaded.
void extendTosa(DialectRegistry &registry);

} // namespace stickle::mxfp
