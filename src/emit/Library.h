// From `@main` and its kernels, with the memory plan made, to a shared library.
#pragma once

#include "Mlir.h"
#include "target/Target.h"

#include "mlir/Support/Timing.h"

namespace stickle::emit {

/// On the module, if the library is to print the time of each step as onnx-mlir's profiles do.
constexpr StringLiteral kReportsStepsAttr = "nn.reports_steps";

/// Reports whatever has no translation, would abort or allocate when run, or needs a library that
/// models are not linked with.
LogicalResult checkLowered(ModuleOp module);

/// Waits for a library's code, and links it with the weights. Any thread may call it, once.
using WriteLibrary = llvm::unique_function<llvm::Error(raw_ostream &)>;

/// Has threads generate the code of a library, which carries `description`, the JSON that `inspect`
/// prints. `tag` ends the second names of onnx-mlir's functions. `module` is used up, and the time
/// of each part of the work is recorded under `timer`.
FailureOr<WriteLibrary> startLibrary(ModuleOp module, const Target &target, StringRef description,
                                     StringRef tag, Timer timer = {});

/// Prints the LLVM IR that the library's code would be made from. `module` is used up.
LogicalResult printLlvm(ModuleOp module, const Target &target, raw_ostream &stream,
                        Timer timer = {});

} // namespace stickle::emit
