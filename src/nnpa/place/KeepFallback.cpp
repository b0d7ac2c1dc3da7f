// Keeps a second entry for `--nnpa-fallback`. Every later step treats the two alike, so they share
// whichever kernels and weights come out equal.
#include "nnpa/place/Passes.h"

#include "dialect/zhigh/Ops.h"
#include "dialect/zlow/Ops.h"
#include "ir/Accelerator.h"
#include "ir/Signature.h"

namespace stickle::nnpa {
namespace {

Operation *findAcceleratorOp(Operation *root) {
  Operation *found = nullptr;
  root->walk([&](Operation *op) {
    if (!found && isa_and_nonnull<zhigh::ZHighDialect, zlow::ZLowDialect>(op->getDialect()))
      found = op;
  });
  return found;
}

/// Lets the fallback stand in for a variant that offloads nothing, which would be the first.
void shareWithVariants(ModuleOp module) {
  Operation *chooser = module.lookupSymbol(nn::kChooserName);
  auto variants = chooser ? chooser->getAttrOfType<ArrayAttr>(nn::kVariantsAttr) : nullptr;
  Operation *first = variants ? module.lookupSymbol(cast<SymbolRefAttr>(variants[0])) : nullptr;
  if (!first || findAcceleratorOp(first))
    return;
  first->erase();
  SmallVector<Attribute> names(variants.getValue());
  names[0] = FlatSymbolRefAttr::get(module.getContext(), nn::kFallbackName);
  chooser->setAttr(nn::kVariantsAttr, ArrayAttr::get(module.getContext(), names));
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
  if (!findAcceleratorOp(module))
    return success();
  module.push_back(fallback.release());
  shareWithVariants(module);
  return success();
}

} // namespace stickle::nnpa
