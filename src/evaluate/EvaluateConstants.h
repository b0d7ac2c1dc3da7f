// Work that depends on constants alone is done once, at compile time.
#pragma once

#include "Mlir.h"
#include "target/Target.h"

namespace stickle {

/// The steps of the pipeline that make a module in the hub's form ready for emit::writeLibrary.
using LowerToKernels = function_ref<LogicalResult(ModuleOp, const Target &)>;

LogicalResult evaluateConstants(ModuleOp module, LowerToKernels lower);

/// The elements of some constant tensors, in the host's byte order, leaving the module as it is. A
/// tensor that lies past the budget is left out.
FailureOr<DenseMap<Value, std::shared_ptr<char>>>
evaluateTensors(ModuleOp module, ArrayRef<Value> tensors, LowerToKernels lower);

} // namespace stickle
