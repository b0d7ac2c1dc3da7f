// Checks the recorded plan against what src/emit relies on, without asking how it was made.
#include "memory/Passes.h"

#include "dialect/state/Ops.h"
#include "memory/MemoryPlan.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Dominance.h"

namespace stickle::memory {
namespace {

using nn::Storage;

/// Whether a buffer can lie where the plan says.
bool fitsStorage(const Buffer &buffer, const MemoryPlan &plan, nn::ArenaOp arena,
                 const DominanceInfo &dominance) {
  Operation *op = buffer.definingOp();
  if (isa<func::FuncOp, arith::ConstantOp, ub::PoisonOp, state::BufferOp>(op))
    return buffer.storage == Storage::Borrowed;
  if (buffer.storage == Storage::Borrowed || !dominance.properlyDominates(arena.getOperation(), op))
    return false;
  if (buffer.storage == Storage::SharedArena)
    return llvm::all_of(statedSizesOf(buffer.firstTensor),
                        [&](Value size) { return dominance.properlyDominates(size, arena); });
  ValueRange results = arena->getBlock()->getTerminator()->getOperands();
  return buffer.storage == Storage::OwnArena ||
         (buffer.slot < results.size() && &plan.bufferOf(results[buffer.slot]) == &buffer);
}

LogicalResult verifyFunction(func::FuncOp function) {
  if (!llvm::hasSingleElement(function.getOps<nn::ArenaOp>()))
    return function.emitError("a memory plan needs exactly one nn.arena");
  nn::ArenaOp arena = *function.getOps<nn::ArenaOp>().begin();
  MemoryPlan plan(function);
  bool isSound = true;
  auto report = [&](Operation *op, const Twine &problem) {
    emitError(op->getLoc(), "the memory plan is wrong: " + problem);
    isSound = false;
  };

  DominanceInfo dominance;
  for (const Buffer &buffer : plan.buffers())
    if (!fitsStorage(buffer, plan, arena, dominance))
      report(buffer.definingOp(),
             "this buffer's storage cannot be " + nn::stringifyStorage(buffer.storage));
  function.walk([&](Operation *op) {
    for (auto [from, to] : plan.exchangesAt(op))
      if (from->storage != Storage::OwnArena || to->storage != Storage::OwnArena)
        report(op, "only a buffer with its own arena can be forwarded");
  });
  DenseSet<std::pair<Storage, unsigned>> liveSlots;
  plan.walkLiveRanges(
      [&](Buffer &buffer) {
        if (!liveSlots.insert({buffer.storage, buffer.slot}).second)
          report(buffer.definingOp(), "slot " + Twine(buffer.slot) + " still holds a live buffer");
      },
      [&](Buffer &buffer) { liveSlots.erase({buffer.storage, buffer.slot}); });
  return success(isSound);
}

} // namespace

LogicalResult verifyMemoryPlan(ModuleOp module) {
  return success(llvm::all_of(entriesOf(module), [](func::FuncOp function) {
    return succeeded(verifyFunction(function));
  }));
}

} // namespace stickle::memory
