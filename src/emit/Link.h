// From object code and weights to the library's file.
#pragma once

#include "emit/Backend.h"
#include "emit/Weights.h"

namespace stickle::emit {

/// False for an architecture that this build left out; see cmake/Architectures.cmake.
bool hasRuntimeFor(const Target &target);

/// Links `objects` with the runtime, and writes the library to `stream`, which is at its start.
/// Each of onnx-mlir's tagged functions gets a second name that ends in `symbolSuffix`.
llvm::Error link(ArrayRef<ObjectCode> objects, const Weights &weights, const Target &target,
                 StringRef symbolSuffix, raw_ostream &stream);

} // namespace stickle::emit
