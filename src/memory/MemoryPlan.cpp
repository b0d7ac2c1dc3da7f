#include "memory/MemoryPlan.h"

#include "dialect/nn/Ops.h"
#include "ir/Constants.h"
#include "memory/Ownership.h"
#include "size/Size.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/CSE.h"
#include "llvm/ADT/SetOperations.h"

namespace stickle::emit {
namespace {

bool isTensor(Type type) { return isa<TensorType>(type); }

/// Whether `op` may run before the kernels and the checks on data that precede it.
bool canRunEarly(Operation *op) {
  if (op->getNumRegions() || op->hasTrait<OpTrait::IsTerminator>() || isa<tensor::ExtractOp>(op) ||
      llvm::any_of(op->getResultTypes(), isTensor))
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

/// Erases pure ops without users, above all the `tensor.empty` ops that were replaced.
void eraseUnused(func::FuncOp function) {
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumRegions() == 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

Buffer::Home homeOf(Value tensor, Operation *endOfPrologue) {
  Operation *op = tensor.getDefiningOp();
  if (!op)
    return tensor.getParentBlock() == endOfPrologue->getBlock() ? Buffer::Borrowed : Buffer::Late;
  if (isa<scf::IfOp>(op))
    return Buffer::Late;
  if (!isa<tensor::EmptyOp, tensor::FromElementsOp>(op))
    return Buffer::Borrowed;
  if (cast<ShapedType>(tensor.getType()).hasStaticShape())
    return Buffer::Early;
  // A size that a region never gets to use may well be nonsense.
  bool known = op->getBlock() == endOfPrologue->getBlock() &&
               llvm::all_of(op->getOperands(), [&](Value size) {
                 Operation *source = size.getDefiningOp();
                 return source && source->isBeforeInBlock(endOfPrologue);
               });
  return known ? Buffer::Early : Buffer::Late;
}

/// The op in front of which a buffer comes to exist.
Operation *makerOf(const Buffer &buffer) {
  Value tensor = buffer.firstTensor;
  return isa<OpResult>(tensor) ? tensor.getDefiningOp() : tensor.getParentBlock()->getParentOp();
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
  unsigned size() const { return sizeClasses.size(); }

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

} // namespace

SmallVector<HandOver> handOversAt(Operation *op) {
  ValueRange from = op->getOperands(), to;
  Operation *owner = op->hasTrait<OpTrait::IsTerminator>() ? op->getParentOp() : op;
  if (auto condition = dyn_cast<scf::ConditionOp>(op)) {
    from = condition.getArgs();
    to = cast<scf::WhileOp>(owner).getAfterArguments();
  } else if (auto loop = dyn_cast<LoopLikeOpInterface>(owner)) {
    to = loop.getRegionIterArgs();
    from = from.take_back(to.size());
  } else if (isa<scf::YieldOp>(op)) {
    to = owner->getResults();
  }
  SmallVector<HandOver> handOvers;
  for (auto [source, target] : llvm::zip(from, to))
    handOvers.push_back({source, target});
  return handOvers;
}

MemoryPlan::MemoryPlan(func::FuncOp function) {
  // Each launch came with its own copy of the arithmetic on sizes.
  IRRewriter rewriter(function.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
  makeOwnershipExplicit(function);
  eraseUnused(function);
  firstWork = hoistPrologue(function.front());

  auto findBuffers = [&](ValueRange values) {
    for (Value value : values)
      if (isTensor(value.getType()))
        findBuffer(value);
  };
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (Region &region : op->getRegions())
      findBuffers(region.getArguments());
    findBuffers(op->getResults());
    for (auto [from, to] : handOversAt(op))
      if (isTensor(from.getType()) && &findBuffer(from) != &findBuffer(to)) {
        findBuffer(from).home = Buffer::Late;
        findBuffer(from).isHandedOver = true;
      }
    if (auto call = dyn_cast<nn::CallOp>(op))
      for (Value operand : call->getOperands())
        if (Buffer *buffer = bufferByTensor.lookup(operand))
          buffer->alignment = std::max<int64_t>(buffer->alignment, call.getAlignment());
  });
  claimOutputs(function);
  assignSlots(function);
}

Buffer &MemoryPlan::findBuffer(Value tensor) {
  if (Buffer *known = bufferByTensor.lookup(tensor))
    return *known;
  Value earlier = sharesBufferWith(tensor);
  Buffer &buffer = earlier ? findBuffer(earlier)
                           : allBuffers.emplace_back(Buffer{homeOf(tensor, firstWork), tensor});
  bufferByTensor[tensor] = &buffer;
  return buffer;
}

/// Lets kernels write straight into an output wherever its buffer holds that output and no more.
void MemoryPlan::claimOutputs(func::FuncOp function) {
  DominanceInfo dominance;
  for (auto [position, result] : llvm::enumerate(function.front().getTerminator()->getOperands())) {
    Buffer &buffer = findBuffer(result);
    Operation *maker = makerOf(buffer);
    if (!isa<tensor::EmptyOp, tensor::FromElementsOp>(maker) || buffer.home == Buffer::Output ||
        buffer.isHandedOver || buffer.alignment > 1)
      continue;
    Value shapedLike = result;
    while (shapedLike != buffer.firstTensor && !shapedLike.getDefiningOp<nn::ViewOp>())
      shapedLike = sharesBufferWith(shapedLike);
    auto view = shapedLike.getDefiningOp<nn::ViewOp>();
    nn::Shape shape = nn::shapeOf(result);
    // A view with all of its buffer's elements can only start where the buffer does.
    if (shape == nn::shapeOf(shapedLike) &&
        nn::product(shape) == nn::product(nn::shapeOf(buffer.firstTensor)) &&
        (!view || llvm::all_of(view.getSizes(), [&](Value size) {
          return dominance.properlyDominates(size, maker);
        }))) {
      buffer.home = Buffer::Output;
      buffer.slot = position;
      buffer.shapedLike = shapedLike;
    }
  }
}

void MemoryPlan::assignSlots(func::FuncOp function) {
  // A buffer that a region uses from outside is needed until that region's op has finished.
  DenseMap<const Buffer *, Operation *> lastUser;
  function.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (Buffer *buffer = bufferByTensor.lookup(operand); buffer && !isa<tensor::DimOp>(op))
        lastUser[buffer] = makerOf(*buffer)->getBlock()->findAncestorOpInBlock(*op);
  });
  DenseMap<Operation *, SmallVector<Buffer *, 1>> madeAt, freedAfter;
  for (Buffer &buffer : allBuffers) {
    if (buffer.home != Buffer::Early && buffer.home != Buffer::Late)
      continue;
    madeAt[makerOf(buffer)].push_back(&buffer);
    freedAfter[lastUser.lookup_or(&buffer, makerOf(buffer))].push_back(&buffer);
  }

  SlotPool earlyPool, latePool;
  auto poolOf = [&](Buffer *buffer) -> SlotPool & {
    return buffer->home == Buffer::Early ? earlyPool : latePool;
  };
  function.walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      for (Buffer *buffer : madeAt.lookup(op))
        buffer->slot = poolOf(buffer).acquire(buffer->firstTensor);
    if (stage.isAfterAllRegions())
      for (Buffer *buffer : freedAfter.lookup(op))
        poolOf(buffer).release(buffer->slot);
  });
  early = earlyPool.size();
  late = latePool.size();
}

} // namespace stickle::emit
