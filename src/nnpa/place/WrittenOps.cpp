// Places the ZHigh and ZLow ops that the user wrote by hand.
#include "nnpa/place/Passes.h"

#include "dialect/zhigh/Ops.h"
#include "dialect/zlow/Ops.h"

namespace stickle::nnpa {
namespace {

/// Nothing unless `op` runs on the accelerator.
std::optional<OpKind> kindOf(Operation *op) {
  auto ofProduct = [](auto product, bool broadcastsX) {
    if (product.getTransposeA() || product.getTransposeB())
      return OpKind::MatMulTransposed;
    return broadcastsX ? OpKind::MatMulBroadcastX : OpKind::MatMul;
  };
  if (auto product = dyn_cast<zhigh::MatMulOp>(op))
    return ofProduct(product, zhigh::rankOf(product.getX()) < zhigh::rankOf(product.getY()));
  if (auto product = dyn_cast<zlow::MatMulOp>(op))
    return ofProduct(product, product.getIsBcast1());
  auto lookUp = [](auto known) { return kKindOf<decltype(known)>; };
  if (isa_and_nonnull<zhigh::ZHighDialect>(op->getDialect()))
    return zhigh::AllOps::visit<std::optional<OpKind>>(op, lookUp);
  if (isa_and_nonnull<zlow::ZLowDialect>(op->getDialect()))
    return zlow::AllOps::visit<std::optional<OpKind>>(op, lookUp);
  return std::nullopt;
}

} // namespace

LogicalResult adoptWrittenOps(ModuleOp module, std::optional<Level> &level, nn::NodeTable &nodes) {
  std::optional<Level> chosen = level;
  WalkResult outcome = module.walk([&](Operation *op) {
    std::optional<OpKind> kind = kindOf(op);
    if (!kind)
      return WalkResult::advance();
    Level needed = infoOf(*kind).since;
    if (chosen && *chosen < needed)
      return WalkResult(op->emitOpError("needs a ")
                        << nameOf(needed) << ", but the level is " << nameOf(*chosen)
                        << "; use --nnpa " << nameOf(needed));
    level = std::max(level.value_or(needed), needed);
    for (unsigned id : nn::nodeIdsAt(op->getLoc()))
      if (auto node = nodes.find(id); node != nodes.end()) {
        node->second.onAccelerator = true;
        node->second.reason = "it is written as an op of the accelerator";
      }
    return WalkResult::advance();
  });
  return failure(outcome.wasInterrupted());
}

} // namespace stickle::nnpa
