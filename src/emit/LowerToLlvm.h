// From scalar and vector code to the LLVM dialect.
#pragma once

#include "Mlir.h"

namespace stickle::emit {

LogicalResult lowerToLlvmDialect(ModuleOp module);

} // namespace stickle::emit
