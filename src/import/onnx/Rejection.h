// How the reader and the operators refuse a model. The importer catches a Rejection and reports it
// at the node that it was importing, so the code that finds a fault says only what is wrong.
#pragma once

#include "llvm/Support/FormatVariadic.h"

#include <stdexcept>

namespace stickle::onnx {

struct Rejection : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Two paths that meet give values of different ranks or types.
struct TypeMismatch : Rejection {
  using Rejection::Rejection;
};

/// `format` is llvm::formatv's. MLIR is built without exceptions, so never call this from a
/// callback that MLIR runs.
template <typename... Arguments>
[[noreturn]] void reject(const char *format, const Arguments &...arguments) {
  throw Rejection(llvm::formatv(format, arguments...).str());
}

} // namespace stickle::onnx
