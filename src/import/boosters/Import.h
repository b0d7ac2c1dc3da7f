// The files in which XGBoost and LightGBM save their models, to the hub.
#pragma once

#include "ir/Signature.h"

#include "llvm/Support/MemoryBuffer.h"

namespace stickle::boosters {

/// Judges by the contents, since these files go by many names.
bool isBooster(StringRef contents);

/// Returns null after reporting what is wrong.
OwningOpRef<ModuleOp> importModel(MLIRContext &context, const llvm::MemoryBuffer &file,
                                  const nn::ShapeOverrides &overrides);

} // namespace stickle::boosters
