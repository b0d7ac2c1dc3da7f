// MLIR text and bytecode to the hub.
#pragma once

#include "ir/Signature.h"

#include "llvm/Support/MemoryBuffer.h"

namespace stickle::mlir_input {

/// Calls `parse` under limits of its own; see CompileOptions::guardParser. It may be null.
using ParserGuard = void (*)(const std::string &path, size_t fileBytes,
                             const std::function<void()> &parse);

/// Returns null after reporting what is wrong.
OwningOpRef<ModuleOp> importModel(MLIRContext &context,
                                  const std::shared_ptr<llvm::MemoryBuffer> &file,
                                  const nn::ShapeOverrides &overrides, ParserGuard guard);

/// The ops of TOSA, Linalg and Math that are taken and refused, as the table in docs/mlir-ops.md.
std::string supportTable();

} // namespace stickle::mlir_input
