#pragma once

#include "Mlir.h"

namespace stickle::zhigh {

/// The verifier of every ZHigh op, for what its operands' types alone cannot say.
LogicalResult verifyOp(Operation *op);

/// The rules for attributes that ZLow shares.
LogicalResult verifyAttributes(Operation *op);

} // namespace stickle::zhigh
