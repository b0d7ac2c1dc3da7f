// Keeps a second entry for `--nnpa-fallback`. Every later step treats the two alike, so they share
// whichever kernels and weights come out equal.
#include "nnpa/place/Passes.h"

#include "dialect/zhigh/Ops.h"
#include "dialect/zlow/Ops.h"
#include "ir/Accelerator.h"
#include "ir/Signature.h"

namespace stickle::nnpa {
namespace {

Operation *findAcceleratorOp(ModuleOp module) {
  Operation *found = nullptr;
  module.walk([&](Operation *op) {
    if (!found && isa_and_nonnull<zhigh::ZHighDialect, zlow::ZLowDialect>(op->getDialect()))
      found = op;
  });
  return found;
}

} // namespace

LogicalResult keepFallback(ModuleOp module, function_ref<LogicalResult()> offload) {
  if (Operation *written = findAcceleratorOp(module))
    return emitError(written->getLoc(), "--nnpa-fallback has no CPU variant of ZHigh and ZLow ops");
  if (Operation *namesake = module.lookupSymbol(nn::kFallbackName))
    return emitError(namesake->getLoc(), "--nnpa-fallback needs the name @") << nn::kFallbackName;

  OwningOpRef<func::FuncOp> fallback = nn::mainOf(module).clone();
  fallback->setName(nn::kFallbackName);
  if (failed(offload()))
    return failure();
  if (findAcceleratorOp(module))
    module.push_back(fallback.release());
  return success();
}

} // namespace stickle::nnpa
