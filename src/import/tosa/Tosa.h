// TOSA's part in importing MLIR, in order. See docs/mlir-input.md.
#pragma once

#include "Mlir.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace stickle::tosa_input {

/// The text as MLIR 22 can parse it, if its environment lists `mxfp_conv`, or no extension.
std::optional<std::string> upgradeText(StringRef text);
/// Says what to do about text that did not parse because of its version of TOSA.
void explainParseFailure(MLIRContext &context, StringRef text);

/// Moves each `quantization_info` into operands, and refuses other TOSA from before 1.0. The module
/// has not been verified yet.
void upgrade(ModuleOp module);
/// Holds a module to the target environment that it declares, if any.
void validate(ModuleOp module);
/// Remembers which ops had unsigned types, before all integers become signless.
void noteUnsignedTypes(func::FuncOp main);
/// Replaces TOSA by Linalg, `scf` and `ml_program`.
void lower(func::FuncOp main);

/// Whether `lower` takes the op of this name, which has no "tosa." in front.
bool isSupported(StringRef name);

} // namespace stickle::tosa_input
