// Compiles a model for this machine and runs it inside the compiler.
#pragma once

#include "evaluate/EvaluateConstants.h"

namespace stickle {

struct HostRun {
  /// Where the elements of each result will be, in the host's byte order.
  std::vector<std::shared_ptr<char>> results;
  std::future<HostOutcome> outcome;
};

/// `model` is in the hub's form, takes tensors of fixed sizes, and returns 1-D ones. It is used up.
FailureOr<HostRun> startOnHost(ModuleOp model, ArrayRef<DenseResourceElementsAttr> arguments,
                               LowerToKernels lower);

/// Ordinary memory if `bytes` is at most `maxResidentBytes`, and otherwise a temporary file of
/// which little stays in the process's memory.
llvm::Expected<std::shared_ptr<char>> allocateResults(size_t bytes, size_t maxResidentBytes);

} // namespace stickle
