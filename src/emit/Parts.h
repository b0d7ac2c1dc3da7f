// Cuts a model's kernels into modules that are compiled apart, and so on several cores at once.
#pragma once

#include "Mlir.h"

namespace stickle::emit {

/// Moves each of `kernels`, with its wrapper, and each function that is not to be inlined out of
/// `module` and into one of the parts. The parts depend on nothing but the code, so that a library
/// is the same whatever the number of cores.
SmallVector<OwningOpRef<ModuleOp>> cutIntoParts(ModuleOp module, ArrayRef<Operation *> kernels);

} // namespace stickle::emit
