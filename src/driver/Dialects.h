// The dialects that the compiler reads and writes.
#pragma once

#include "mlir/IR/DialectRegistry.h"

namespace stickle {

/// Every dialect that a model may hold on its way through the compiler, with its extensions.
mlir::DialectRegistry allDialects();

/// Loads the dialects whose ops the stages build.
void loadWorkingDialects(mlir::MLIRContext &context);

} // namespace stickle
