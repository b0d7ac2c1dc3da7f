#include "emit/Allocator.h"

#include "ir/Storage.h"

namespace stickle::emit {
namespace {

/// The runtime's number for the shared arena. Those of the `own_arena` slots follow.
constexpr int64_t kSharedArena = 0;

} // namespace

SmallVector<Value> buildShape(ImplicitLocOpBuilder &builder, Type tensorType,
                              ValueRange dynamicSizes) {
  auto next = dynamicSizes.begin();
  return llvm::map_to_vector(cast<ShapedType>(tensorType).getShape(), [&](int64_t size) {
    return ShapedType::isDynamic(size) ? extendToI64(builder, *next++) : constantI64(builder, size);
  });
}

Value Allocator::buildCheckedByteCount(Type tensorType, ValueRange dynamicSizes) {
  auto type = cast<ShapedType>(tensorType);
  uint64_t elementBytes = nn::storageBytes(type.getElementType());
  if (type.hasStaticShape() && nn::countBytes(type) <= runtime::kMaxTensorBytes)
    return constantI64(builder, nn::countBytes(type));
  Pointer shape = builder.storeArray(buildShape(builder, type, dynamicSizes));
  Value bytes = builder.callRuntime(STICKLE_RUNTIME(stickleCountBytes),
                                    {builder.describeNode(), constantI64(builder, elementBytes),
                                     constantI64(builder, type.getRank()), shape});
  Value zero = constantI64(builder, 0);
  builder.returnUnless(LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::sge, bytes, zero),
                       [&] { return LLVM::SubOp::create(builder, zero, bytes); });
  return bytes;
}

SmallVector<Value> Allocator::dynamicSizesOf(Value tensor) {
  return llvm::map_to_vector(memory::statedSizesOf(tensor),
                             [&](Value size) { return scalars.lookup(size); });
}

void Allocator::layOutSlots() {
  struct Slot {
    SetVector<Value> sizesInBytes;
    int64_t alignment = memory::kBufferAlignment;
  };
  SmallVector<Slot> slots(plan.countSlots(nn::Storage::SharedArena));
  DenseMap<Type, SmallVector<std::pair<SmallVector<Value>, Value>>> counted;
  for (const memory::Buffer &buffer : plan.buffers()) {
    if (buffer.storage != nn::Storage::SharedArena)
      continue;
    // Thousands of buffers have a handful of shapes.
    auto &ofType = counted[buffer.firstTensor.getType()];
    SmallVector<Value> sizes = dynamicSizesOf(buffer.firstTensor);
    auto *known = llvm::find_if(ofType, [&](const auto &entry) { return entry.first == sizes; });
    if (known == ofType.end()) {
      builder.setLoc(buffer.firstTensor.getLoc());
      known =
          &ofType.emplace_back(sizes, buildCheckedByteCount(buffer.firstTensor.getType(), sizes));
    }
    slots[buffer.slot].sizesInBytes.insert(known->second);
    slots[buffer.slot].alignment = std::max(slots[buffer.slot].alignment, buffer.alignment);
  }

  Value end = constantI64(builder, 0);
  SmallVector<Value> offsets;
  for (const Slot &slot : slots) {
    Value padded =
        builder.createOrFold<arith::AddIOp>(end, constantI64(builder, slot.alignment - 1));
    offsets.push_back(
        builder.createOrFold<arith::AndIOp>(padded, constantI64(builder, -slot.alignment)));
    Value bytes = slot.sizesInBytes.front();
    for (Value other : slot.sizesInBytes)
      bytes = builder.createOrFold<arith::MaxUIOp>(bytes, other);
    end = builder.createOrFold<arith::AddIOp>(offsets.back(), bytes);
  }
  if (!slots.empty()) {
    Value arena = builder.reserveArena(constantI64(builder, kSharedArena), end);
    for (Value offset : offsets)
      sharedSlotAddresses.push_back(offsetPointer(builder, arena, offset));
  }

  if (unsigned ownArenas = plan.countSlots(nn::Storage::OwnArena)) {
    arenaNumbers = builder.allocateOnStack(ownArenas);
    for (unsigned slot : llvm::seq(ownArenas))
      store(builder, constantI64(builder, kSharedArena + 1 + slot), addressOfArenaNumber(slot));
  }
}

Value Allocator::addressOfArenaNumber(unsigned slot) {
  return offsetPointer(builder, arenaNumbers, slot * kAbiValueBytes);
}

TensorDescriptor Allocator::allocate(Value tensor) {
  const memory::Buffer &buffer = plan.bufferOf(tensor);
  SmallVector<Value> sizes = dynamicSizesOf(tensor);
  if (buffer.storage == nn::Storage::SharedArena)
    return {sharedSlotAddresses[buffer.slot], sizes};
  Value bytes = buildCheckedByteCount(tensor.getType(), sizes);
  if (buffer.storage == nn::Storage::Output) {
    Block &entry = tensor.getParentRegion()->getParentOfType<func::FuncOp>().front();
    Value like = memory::sourceOfSizes(entry.getTerminator()->getOperand(buffer.slot));
    return {allocateOutput(buffer.slot, buildShape(builder, like.getType(), dynamicSizesOf(like))),
            sizes};
  }
  Value arena = load(builder, builder.getI64Type(), addressOfArenaNumber(buffer.slot));
  return {builder.reserveArena(arena, bytes), sizes};
}

Value Allocator::allocateOutput(unsigned position, ValueRange shape) {
  Pointer data = builder.allocateOnStack(1);
  builder.returnIfFailed(
      builder.callRuntime(STICKLE_RUNTIME(stickleOutput),
                          {constantI64(builder, position), builder.storeArray(shape), data}));
  return load(builder, pointerType(builder), data);
}

void Allocator::exchangeArenas(Operation *op) {
  for (auto moves = plan.exchangesAt(op); !moves.empty();) {
    auto [from, to] = moves.pop_back_val();
    Value source = addressOfArenaNumber(from->slot), target = addressOfArenaNumber(to->slot);
    Value displaced = load(builder, builder.getI64Type(), target);
    store(builder, load(builder, builder.getI64Type(), source), target);
    store(builder, displaced, source);
    // The displaced arena may itself be on its way somewhere.
    for (auto &pending : moves)
      if (pending.first->slot == to->slot)
        pending.first = from;
  }
}

} // namespace stickle::emit
