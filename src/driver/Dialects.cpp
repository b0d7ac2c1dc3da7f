// The dialects that the compiler reads and writes.
#include "driver/Pipeline.h"

#include "dialect/cpu/Ops.h"
#include "dialect/mxfp/Ops.h"
#include "dialect/nn/Ops.h"
#include "dialect/state/Ops.h"
#include "dialect/zhigh/Ops.h"
#include "dialect/zlow/Ops.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

namespace stickle {

DialectRegistry allDialects() {
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  mxfp::extendTosa(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registry.insert<cpu::CpuDialect, nn::NNDialect, state::StateDialect, zhigh::ZHighDialect,
                  zlow::ZLowDialect>();
  return registry;
}

void loadWorkingDialects(MLIRContext &context) {
  for (StringRef name : {"arith", "cf", "cpu", "func", "linalg", "llvm", "math", "memref", "nn",
                         "scf", "state", "tensor", "ub", "vector", "zhigh", "zlow"})
    context.getOrLoadDialect(name);
}

} // namespace stickle
