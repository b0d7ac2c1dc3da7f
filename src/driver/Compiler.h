// The compiler, as the tools call it. This header needs neither MLIR nor LLVM.
#pragma once

#include "lib/support/Compilation.h"

namespace stickle {

std::vector<std::string> targetNames();
std::vector<std::string> stageNames();
std::vector<std::string> stageAndStepNames();

/// Writes `output` whole or not at all; with `options.emit`, "-" is standard output.
/// If the file is at fault, and not the model, this throws a WriteFailure.
Compilation compile(const std::string &model, const std::string &output,
                    const CompileOptions &options);

/// Runs only as far as placement, which is enough for the description.
Compilation describe(const std::string &model, const CompileOptions &options);

/// All of `stickle-opt`: upstream's tool with our dialects, and each step of the pipeline as a
/// pass.
int optimizerMain(int argc, char **argv);

} // namespace stickle
