#include "import/mlir/Import.h"

#include "dialect/mxfp/Ops.h"
#include "import/tosa/Tosa.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/Support/FormatVariadic.h"

namespace stickle::mlir_input {
namespace {

/// Math is expanded, and structured ops are lowered, without regard to which op it is.
bool isSupported(RegisteredOperationName op) {
  StringRef name = op.stripDialect();
  if (op.getDialectNamespace() == "tosa")
    return tosa_input::isSupported(name);
  return op.getDialectNamespace() == "math" || op.hasInterface<linalg::LinalgOp>() ||
         name.starts_with("winograd_") ||
         llvm::is_contained({"index", "pack", "softmax", "unpack", "yield"}, name);
}

} // namespace

std::string supportTable() {
  DialectRegistry registry;
  mxfp::extendTosa(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.loadDialect<linalg::LinalgDialect, math::MathDialect, tosa::TosaDialect>();
  std::string text = "| Dialect | Count | Supported | Refused |\n|---|--:|---|---|\n";
  for (StringRef dialect : {"linalg", "math", "tosa"}) {
    SmallVector<std::string> supported, refused;
    for (RegisteredOperationName op : context.getRegisteredOperations())
      if (op.getDialectNamespace() == dialect)
        (isSupported(op) ? supported : refused).push_back("`" + op.stripDialect().str() + "`");
    llvm::sort(supported);
    text += llvm::formatv("| {0} | {1} | {2} | {3} |\n", dialect, supported.size(),
                          llvm::join(supported, " "), llvm::join(refused, " "));
  }
  return text;
}

} // namespace stickle::mlir_input
