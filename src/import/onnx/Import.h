// ONNX files to the hub.
#pragma once

#include "ir/Signature.h"

#include "llvm/Support/MemoryBuffer.h"

namespace stickle::onnx {

/// The module's constants may be views into `file`, whose identifier is the model's path.
/// Returns null after reporting what is wrong.
OwningOpRef<ModuleOp> importModel(MLIRContext &context,
                                  const std::shared_ptr<llvm::MemoryBuffer> &file,
                                  const nn::ShapeOverrides &overrides);

/// The paths of the files that hold the external tensors of a model that was imported, in the byte
/// order of their locations. Saved sessions depend on this list, so it must never change.
std::vector<std::string> listDataFiles(const llvm::MemoryBuffer &file);

/// The supported operators, as the table in docs/onnx-operators.md.
std::string operatorTable();

} // namespace stickle::onnx
