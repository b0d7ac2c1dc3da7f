// Checks that a module holds only the ops that src/emit can translate.
#pragma once

#include "Mlir.h"

namespace stickle::emit {

/// Reports whatever has no translation, would abort or allocate when run, or needs a library that
/// models are not linked with.
LogicalResult checkLowered(ModuleOp module);

} // namespace stickle::emit
