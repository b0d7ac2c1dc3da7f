// Kernels as the runtime calls them.
#pragma once

#include "Mlir.h"

namespace stickle::emit {

/// The name of a kernel in the library's symbol table, which is what `perf` shows.
std::string symbolOfKernel(StringRef kernel);

/// Wraps a kernel in a runtime::Kernel, which reads the arguments from an array.
void wrapKernel(Operation *kernel);

} // namespace stickle::emit
