// What the C API cannot say about a model's inputs and outputs is refused.
#pragma once

#include "Mlir.h"

namespace stickle {

LogicalResult checkPorts(ModuleOp module);

} // namespace stickle
