// The functions that the runtime calls: the entry, and the kernels that it launches.
#pragma once

#include "emit/Weights.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace stickle::emit {

/// Adds to `program` a runtime::Entry called `name` that does what `function` does, and to
/// `weights` the constants that it reads. `function` must carry its memory plan.
LogicalResult buildEntry(func::FuncOp function, ModuleOp program, StringRef name, Weights &weights);

/// Wraps a kernel in a runtime::Kernel, which reads the arguments from an array.
void wrapKernel(func::FuncOp kernel);

} // namespace stickle::emit
