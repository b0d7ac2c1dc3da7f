// The entry of a library that holds several variants of its model.
#pragma once

#include "Mlir.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace stickle::emit {

/// Adds to `program` a runtime::Entry called `name`. It evaluates `chooser` on the sizes of the
/// call's inputs, and hands the call to the entry at that position of `variants`.
void buildDispatch(func::FuncOp chooser, ModuleOp program, StringRef name,
                   ArrayRef<std::string> variants);

} // namespace stickle::emit
