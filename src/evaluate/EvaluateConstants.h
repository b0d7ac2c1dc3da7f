// Work that depends on constants alone is done once, at compile time.
#pragma once

#include "ir/Constants.h"
#include "target/Target.h"

namespace stickle {

/// The steps of the pipeline that make a module in the hub's form ready for emit::writeLibrary.
using LowerToKernels = function_ref<LogicalResult(ModuleOp, const Target &)>;

LogicalResult evaluateConstants(ModuleOp module, LowerToKernels lower);

/// Leaves the module as it is. A tensor that lies past the budget is left out, and one that needs
/// no computing is read where it lies.
FailureOr<nn::ConstantValues> evaluateTensors(ModuleOp module, ArrayRef<Value> tensors,
                                              LowerToKernels lower);

} // namespace stickle
