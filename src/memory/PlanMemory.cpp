// Gives each buffer a place. Buffers whose live ranges do not overlap share a slot:
//
//                             nn.arena
//   %a = tensor.empty()  =>   %a = tensor.empty() {nn.buffers = [#nn.buffer<shared_arena slot 0>]}
//   %y = tensor.empty()       %y = tensor.empty() {nn.buffers = [#nn.buffer<output slot 0>]}
#include "memory/Passes.h"

#include "ir/Storage.h"
#include "memory/MemoryPlan.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/SetOperations.h"

#include <map>

namespace stickle::memory {
namespace {

using nn::Storage;

/// Whether `op` may run before the kernels and the checks on data that precede it.
bool canRunEarly(Operation *op) {
  if (op->getNumRegions() || op->hasTrait<OpTrait::IsTerminator>() || isa<tensor::ExtractOp>(op) ||
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
    return false;
  // A quotient of sizes guards its own divisor.
  return isPure(op) || isa<nn::CheckOp, tensor::DimOp>(op) ||
         (isa<arith::FloorDivSIOp>(op) && op->getOperand(1).getDefiningOp<arith::MaxSIOp>());
}

/// Moves to the front the arithmetic and the checks that need only the inputs' shapes, and returns
/// the op that follows them.
Operation *hoistPrologue(Block &body) {
  DenseSet<Value> known(body.args_begin(), body.args_end());
  Operation *firstWork = nullptr;
  for (Operation &op : llvm::make_early_inc_range(body)) {
    if (canRunEarly(&op) && llvm::set_is_subset(op.getOperands(), known)) {
      known.insert_range(op.getResults());
      if (firstWork)
        op.moveBefore(firstWork);
    } else if (!firstWork) {
      firstWork = &op;
    }
  }
  return firstWork;
}

Storage chooseStorage(const Buffer &buffer, nn::ArenaOp arena) {
  Operation *op = buffer.definingOp();
  if (isa<scf::SCFDialect>(op->getDialect()))
    return Storage::OwnArena;
  if (!isa<tensor::EmptyOp, tensor::FromElementsOp>(op))
    return Storage::Borrowed;
  if (cast<ShapedType>(buffer.firstTensor.getType()).hasStaticShape())
    return Storage::SharedArena;
  // A size that a region never gets to use may well be nonsense.
  bool known =
      op->getBlock() == arena->getBlock() && llvm::all_of(op->getOperands(), [&](Value size) {
        Operation *source = size.getDefiningOp();
        return source && source->isBeforeInBlock(arena);
      });
  return known ? Storage::SharedArena : Storage::OwnArena;
}

/// Whether kernels can write `result` straight into the caller's memory, which takes a buffer that
/// holds that result and no more.
bool fillsItsBuffer(Value result, const Buffer &buffer, const DominanceInfo &dominance) {
  Operation *start = buffer.definingOp();
  if (!isa<tensor::EmptyOp, tensor::FromElementsOp>(start))
    return false;
  Value sized = sourceOfSizes(result);
  nn::Shape shape = nn::shapeOf(result);
  // A view with all of its buffer's elements can only start where the buffer does.
  return shape == nn::shapeOf(sized) &&
         nn::product(shape) == nn::product(nn::shapeOf(buffer.firstTensor)) &&
         llvm::all_of(statedSizesOf(sized),
                      [&](Value size) { return dominance.properlyDominates(size, start); });
}

/// Hands out slots. The one freed last is still in the cache, but a slot far larger than the
/// buffer is kept for a buffer that needs it.
class SlotPool {
public:
  unsigned acquire(Value tensor) {
    constexpr int kMaxDoublings = 2;
    int wanted = sizeClassOf(tensor);
    SmallVector<Freed> *best = nullptr;
    for (int near : llvm::seq_inclusive(wanted - kMaxDoublings, wanted + kMaxDoublings))
      if (auto &slots = freed[near]; !slots.empty() && (!best || best->back() < slots.back()))
        best = &slots;
    if (!best) {
      sizeClasses.push_back(wanted);
      return sizeClasses.size() - 1;
    }
    unsigned slot = best->pop_back_val().slot;
    sizeClasses[slot] = std::max(sizeClasses[slot], wanted);
    return slot;
  }

  void release(unsigned slot) { freed[sizeClasses[slot]].push_back({++clock, slot}); }

private:
  struct Freed {
    unsigned time, slot;
    auto operator<=>(const Freed &) const = default;
  };

  static int sizeClassOf(Value tensor) {
    uint64_t elements = nn::product(nn::shapeOf(tensor)).estimate();
    return std::bit_width(elements * nn::storageBytes(getElementTypeOrSelf(tensor)) |
                          kBufferAlignment);
  }

  SmallVector<int> sizeClasses;
  std::map<int, SmallVector<Freed>> freed;
  unsigned clock = 0;
};

void planFunction(func::FuncOp function) {
  // The input may be text that `--emit memory` wrote, whose plan is out of date by now.
  function.walk([](Operation *op) {
    op->removeDiscardableAttr(kBuffersAttr);
    if (isa<nn::ArenaOp>(op))
      op->erase();
  });
  OpBuilder builder(hoistPrologue(function.front()));
  auto arena = nn::ArenaOp::create(builder, function.getLoc());

  MemoryPlan plan(function);
  for (Buffer &buffer : plan.buffers())
    buffer.storage = chooseStorage(buffer, arena);
  DenseSet<const Buffer *> forwarded;
  function.walk([&](Operation *op) {
    for (auto [from, to] : plan.exchangesAt(op)) {
      from->storage = Storage::OwnArena;
      forwarded.insert(from);
    }
    if (auto call = dyn_cast<nn::CallOp>(op))
      for (Value operand : call->getOperands())
        if (isa<TensorType>(operand.getType()))
          plan.bufferOf(operand).alignment =
              std::max<int64_t>(plan.bufferOf(operand).alignment, call.getAlignment());
  });

  DominanceInfo dominance;
  for (auto [position, result] : llvm::enumerate(function.front().getTerminator()->getOperands())) {
    Buffer &buffer = plan.bufferOf(result);
    if (buffer.storage != Storage::Output && buffer.alignment == 1 &&
        !forwarded.contains(&buffer) && fillsItsBuffer(result, buffer, dominance)) {
      buffer.storage = Storage::Output;
      buffer.slot = position;
    }
  }

  std::map<Storage, SlotPool> pools;
  plan.walkLiveRanges(
      [&](Buffer &buffer) { buffer.slot = pools[buffer.storage].acquire(buffer.firstTensor); },
      [&](Buffer &buffer) { pools[buffer.storage].release(buffer.slot); });
  plan.record();
}

} // namespace

LogicalResult planMemory(ModuleOp module) {
  llvm::for_each(entriesOf(module), planFunction);
  return success();
}

} // namespace stickle::memory
