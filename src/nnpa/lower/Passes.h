// The steps that lower ZHigh to ZLow and then to calls of the runtime, in order.
#pragma once

#include "Mlir.h"
#include "lib/nnpa/Limits.h"
#include "target/Target.h"

namespace stickle::nnpa {

/// Gives stickified tensors their physical form. ZHigh's conversions become ops of the hub, and its
/// other ops become ZLow.
LogicalResult lowerToZLow(ModuleOp module);

/// Turns ZLow into calls of runtime/zdnn and ops of the hub. Only zlow.encode and decode remain.
LogicalResult lowerToCalls(ModuleOp module, std::optional<Level> level);

/// Expands zlow.encode and decode, once kernels have given them vector types.
LogicalResult expandConversions(ModuleOp module, const Target &target);

} // namespace stickle::nnpa
