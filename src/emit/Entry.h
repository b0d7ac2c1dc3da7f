// From a function on tensors to the code that the runtime calls.
#pragma once

#include "emit/Weights.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace stickle::emit {

/// Adds to `program` a runtime::Entry called `name` that does what `function` does, and to
/// `weights` the constants that it reads. `function` must carry its memory plan.
LogicalResult buildEntry(func::FuncOp function, ModuleOp program, StringRef name, Weights &weights);

} // namespace stickle::emit
