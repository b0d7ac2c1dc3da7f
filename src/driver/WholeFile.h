// An OutputFile in the compiler's terms: an LLVM stream, and a diagnostic if it fails.
#pragma once

#include "Mlir.h"

namespace stickle {

/// Replaces the file at `path` with what `write` produces, or leaves it as it was.
LogicalResult writeWholeFile(Location loc, const std::string &path,
                             function_ref<LogicalResult(raw_ostream &)> write);

} // namespace stickle
