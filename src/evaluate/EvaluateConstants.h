// Work that depends on constants alone is done once, at compile time.
#pragma once

#include "ir/Constants.h"
#include "target/Target.h"

#include <future>

namespace stickle {

/// The steps of the pipeline that make a module in the hub's form ready for emit::startLibrary.
using LowerToKernels = function_ref<LogicalResult(ModuleOp, const Target &)>;

struct HostOutcome {
  /// Fails if there is a problem.
  LogicalResult reportProblem(MLIRContext *context) const;

  /// If not empty, the message of a check that stopped the model.
  std::string failedCheck;
  /// If not empty, what kept the model from running.
  std::string problem;
};

/// With `pending`, another thread may still be computing the larger constants when this returns.
/// Nothing may read their elements until that future is ready.
LogicalResult evaluateConstants(ModuleOp module, LowerToKernels lower,
                                std::future<HostOutcome> *pending);

/// Leaves the module as it is. A tensor that lies past the budget is left out, and one that needs
/// no computing is read where it lies.
FailureOr<nn::ConstantValues> evaluateTensors(ModuleOp module, ArrayRef<Value> tensors,
                                              LowerToKernels lower);

} // namespace stickle
