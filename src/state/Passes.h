// The steps behind `--state`, and the caches that serve with it and without.
#pragma once

#include "Mlir.h"

namespace stickle::state {

/// Takes the inputs and outputs that `patterns` pair out of the caller's sight, and leaves them to
/// a session. Each pattern is a value of `--state`.
LogicalResult keepState(ModuleOp module, ArrayRef<std::string> patterns);

/// Turns each `state.write_entries` that is left into a copy and a call of the runtime.
LogicalResult lowerEntries(ModuleOp module);

} // namespace stickle::state
