// Places the ZHigh and ZLow ops that the user wrote by hand.
#include "nnpa/place/Passes.h"

#include "dialect/zhigh/Ops.h"
#include "dialect/zlow/Buffers.h"
#include "dialect/zlow/Ops.h"

namespace stickle::nnpa {
namespace {

bool runsOnAccelerator(Operation *op) {
  using namespace zhigh;
  if (zlow::usesBuffers(op))
    return zlow::shapeOperandOf(op) != nullptr;
  return isa_and_nonnull<ZHighDialect>(op->getDialect()) &&
         !isa<StickOp, UnstickOp, PackOp, UnpackOp, F32ToDLF16Op, DLF16ToF32Op, StickForLSTMOp,
              StickForGRUOp, QuantizedStickOp, StickifiedConstantOp, StickifiedConstantOfShapeOp,
              FixGRUYOp, FixGRUYhOp>(op);
}

bool needsZ17(Operation *op) {
  if (auto product = dyn_cast<zhigh::MatMulOp>(op))
    return product.getTransposeA() || product.getTransposeB() ||
           product.getX().getType().getRank() < product.getY().getType().getRank();
  if (auto product = dyn_cast<zlow::MatMulOp>(op))
    return product.getTransposeA() || product.getTransposeB() || product.getIsBcast1();
  // The two dialects spell these alike, but for case.
  constexpr StringLiteral kNames[] = {"sqrt",      "invsqrt",   "leakyrelu",      "gelu",
                                      "reducemax", "reducemin", "quantizedmatmul"};
  return llvm::is_contained(kNames, op->getName().stripDialect().lower());
}

} // namespace

LogicalResult adoptWrittenOps(ModuleOp module, std::optional<Level> &level, nn::NodeTable &nodes) {
  std::optional<Level> chosen = level;
  WalkResult outcome = module.walk([&](Operation *op) {
    if (!runsOnAccelerator(op))
      return WalkResult::advance();
    Level needed = needsZ17(op) ? Level::Z17 : Level::Z16;
    if (chosen && *chosen < needed)
      return WalkResult(op->emitOpError("needs a z17, but the level is z16; use --nnpa z17"));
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
