// MLIR's vocabulary is the compiler's own.
#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

namespace stickle {
using namespace mlir;
} // namespace stickle
