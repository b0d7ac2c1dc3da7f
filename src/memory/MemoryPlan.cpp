#include "memory/MemoryPlan.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace stickle::memory {
namespace {

/// Whether the loop's body hands this carried tensor's buffer on to the next iteration.
bool staysInPlace(scf::ForOp loop, BlockArgument carried) {
  Value tensor = loop.getTiedLoopYieldedValue(carried)->get();
  while (tensor && !llvm::is_contained(loop.getRegionIterArgs(), tensor))
    tensor = sharesBufferWith(tensor);
  return tensor == carried;
}

} // namespace

SmallVector<func::FuncOp> entriesOf(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
    return function.isPublic() && !function.isExternal();
  });
}

Value sharesBufferWith(Value tensor) {
  auto result = dyn_cast<OpResult>(tensor);
  Operation *op = result ? result.getOwner() : tensor.getParentBlock()->getParentOp();
  if (auto view = dyn_cast<nn::ViewOp>(op))
    return view.getSource();
  if (auto update = dyn_cast<DestinationStyleOpInterface>(op))
    return update.getTiedOpOperand(result)->get();
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    if (result)
      return loop.getTiedLoopRegionIterArg(result);
    auto carried = cast<BlockArgument>(tensor);
    return staysInPlace(loop, carried) ? loop.getTiedLoopInit(carried)->get() : nullptr;
  }
  if (auto loop = dyn_cast<scf::WhileOp>(op); loop && result)
    return loop.getAfterArguments()[result.getResultNumber()];
  return nullptr;
}

Value sourceOfSizes(Value tensor) {
  while (Value earlier = tensor.getDefiningOp<nn::ViewOp>() ? nullptr : sharesBufferWith(tensor))
    tensor = earlier;
  return tensor;
}

ValueRange statedSizesOf(Value tensor) {
  if (auto view = tensor.getDefiningOp<nn::ViewOp>())
    return view.getSizes();
  auto empty = tensor.getDefiningOp<tensor::EmptyOp>();
  return empty ? empty.getDynamicSizes() : ValueRange();
}

SmallVector<std::tuple<Value, Value>> forwardedBy(Operation *op) {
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
  return llvm::to_vector_of<std::tuple<Value, Value>>(llvm::zip(from, to));
}

Operation *Buffer::definingOp() const {
  Operation *op = firstTensor.getDefiningOp();
  return op ? op : cast<BlockArgument>(firstTensor).getOwner()->getParentOp();
}

MemoryPlan::MemoryPlan(func::FuncOp function) : function(function) {
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto attribute = dyn_cast_or_null<ArrayAttr>(op->getDiscardableAttr(kBuffersAttr));
    ArrayRef<Attribute> recorded = attribute ? attribute.getValue() : ArrayRef<Attribute>();
    auto add = [&](Value tensor) {
      if (!isa<TensorType>(tensor.getType()))
        return;
      Value earlier = sharesBufferWith(tensor);
      Buffer &buffer = earlier ? bufferOf(earlier) : allBuffers.emplace_back(tensor);
      bufferByTensor[tensor] = &buffer;
      if (earlier || recorded.empty())
        return;
      if (auto place = dyn_cast<nn::BufferAttr>(recorded.consume_front()))
        buffer = {tensor, place.getStorage(), place.getSlot().value_or(0), place.getAlignment()};
    };
    for (Region &region : op->getRegions())
      llvm::for_each(region.getArguments(), add);
    llvm::for_each(op->getResults(), add);
  });
}

void MemoryPlan::record() {
  MLIRContext *context = function.getContext();
  DenseMap<Operation *, SmallVector<Attribute, 1>> attributes;
  for (const Buffer &buffer : allBuffers) {
    bool isBorrowed = buffer.storage == nn::Storage::Borrowed;
    if (!isBorrowed || buffer.alignment > kBufferAlignment)
      attributes[buffer.definingOp()].push_back(nn::BufferAttr::get(
          context, buffer.storage, isBorrowed ? std::nullopt : std::optional(buffer.slot),
          buffer.alignment));
  }
  for (auto &[op, places] : attributes)
    op->setDiscardableAttr(kBuffersAttr, ArrayAttr::get(context, places));
}

unsigned MemoryPlan::countSlots(nn::Storage storage) const {
  unsigned count = 0;
  for (const Buffer &buffer : allBuffers)
    if (buffer.storage == storage)
      count = std::max(count, buffer.slot + 1);
  return count;
}

SmallVector<std::pair<Buffer *, Buffer *>> MemoryPlan::exchangesAt(Operation *op) const {
  SmallVector<std::pair<Buffer *, Buffer *>> exchanges;
  for (auto [from, to] : forwardedBy(op))
    if (bufferByTensor.lookup(from) != bufferByTensor.lookup(to))
      exchanges.emplace_back(&bufferOf(from), &bufferOf(to));
  return exchanges;
}

void MemoryPlan::walkLiveRanges(function_ref<void(Buffer &)> start,
                                function_ref<void(Buffer &)> end) {
  // A buffer that a region uses from outside is needed until that region's op has finished.
  DenseMap<const Buffer *, Operation *> lastUser;
  function.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (Buffer *buffer = bufferByTensor.lookup(operand);
          buffer && buffer->isInArena() && !isa<tensor::DimOp>(op))
        lastUser[buffer] = buffer->definingOp()->getBlock()->findAncestorOpInBlock(*op);
  });
  DenseMap<Operation *, SmallVector<Buffer *, 1>> startingAt, endingAfter;
  for (Buffer &buffer : allBuffers) {
    if (!buffer.isInArena())
      continue;
    startingAt[buffer.definingOp()].push_back(&buffer);
    endingAfter[lastUser.lookup_or(&buffer, buffer.definingOp())].push_back(&buffer);
  }
  function.walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      for (Buffer *buffer : startingAt.lookup(op))
        start(*buffer);
    if (stage.isAfterAllRegions())
      for (Buffer *buffer : endingAfter.lookup(op))
        end(*buffer);
  });
}

} // namespace stickle::memory
