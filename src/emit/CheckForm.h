// The last look at a module before code is made from it.
#pragma once

#include "Mlir.h"

namespace stickle::emit {

/// Reports whatever has no translation, would abort or allocate when run, or needs a library that
/// models are not linked with.
LogicalResult checkForm(ModuleOp module);

} // namespace stickle::emit
