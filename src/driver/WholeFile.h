// Output that appears whole or not at all.
#pragma once

#include "Mlir.h"

namespace stickle {

/// Replaces the file at `path` with what `write` produces. A failure, a full disk or an interrupt
/// leaves it as it was. "-" is standard output, and a device or a pipe is written to directly.
LogicalResult writeWholeFile(Location loc, const std::string &path,
                             function_ref<LogicalResult(raw_ostream &)> write);

} // namespace stickle
