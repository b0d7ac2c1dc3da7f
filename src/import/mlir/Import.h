// MLIR text and bytecode to the hub.
#pragma once

#include "ir/Signature.h"

#include "llvm/Support/MemoryBuffer.h"

namespace stickle::mlir_input {

/// Returns null after reporting what is wrong.
OwningOpRef<ModuleOp> importModel(MLIRContext &context,
                                  const std::shared_ptr<llvm::MemoryBuffer> &file,
                                  const nn::ShapeOverrides &overrides);

} // namespace stickle::mlir_input
