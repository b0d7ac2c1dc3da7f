// How an importer refuses a model. The code that finds a fault throws a Refusal, which says what is
// wrong, and the importer's entry point catches and reports it.
#pragma once

#include "Mlir.h"

#include "llvm/Support/FormatVariadic.h"

#include <stdexcept>

namespace stickle {

struct Refusal : std::runtime_error {
  explicit Refusal(const std::string &message, LocationAttr loc = {})
      : std::runtime_error(message), loc(loc) {}
  /// Ends an import whose error has been emitted already, as MLIR's parser and verifier do.
  static Refusal alreadyReported() { return Refusal(""); }

  void report(MLIRContext &context) const {
    if (!StringRef(what()).empty())
      emitError(loc ? loc : UnknownLoc::get(&context), what());
  }

  /// Null until the fault is tied to a node. The ONNX importer adds the one that it was importing.
  LocationAttr loc;
};

// `format` is llvm::formatv's. MLIR is built without exceptions, so these must not be called from
// a pattern or pass that MLIR runs.

template <typename... Arguments>
[[noreturn]] void refuse(const char *format, const Arguments &...arguments) {
  throw Refusal(llvm::formatv(format, arguments...).str());
}

template <typename... Arguments>
[[noreturn]] void refuse(LocationAttr loc, const char *format, const Arguments &...arguments) {
  throw Refusal(llvm::formatv(format, arguments...).str(), loc);
}

} // namespace stickle
