#include "emit/Allocator.h"

#include "dialect/nn/Ops.h"
#include "emit/Words.h"
#include "ir/Constants.h"
#include "runtime/Abi.h"

namespace stickle::emit {
namespace {

/// The arena of all early slots. Those of the late slots follow.
constexpr int64_t kEarlyArena = 0;

} // namespace

SmallVector<Value> buildShape(ImplicitLocOpBuilder &builder, Type tensorType,
                              ValueRange dynamicSizes) {
  auto next = dynamicSizes.begin();
  return llvm::map_to_vector(cast<ShapedType>(tensorType).getShape(), [&](int64_t size) {
    return ShapedType::isDynamic(size) ? widen(builder, *next++) : word(builder, size);
  });
}

Value Allocator::countBytes(Type tensorType, ValueRange dynamicSizes) {
  auto type = cast<ShapedType>(tensorType);
  uint64_t elementBytes = nn::storageBytes(type.getElementType());
  if (type.hasStaticShape()) {
    uint64_t bytes = elementBytes;
    for (int64_t size : type.getShape())
      bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size);
    if (bytes <= runtime::kMaxTensorBytes)
      return word(builder, bytes);
  }
  Value shape = builder.list(buildShape(builder, type, dynamicSizes));
  Value bytes = builder.callRuntime(
      "stickleCountBytes", builder.getI64Type(),
      {builder.describeNode(), word(builder, elementBytes), word(builder, type.getRank()), shape});
  Value zero = word(builder, 0);
  builder.returnUnless(LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::sge, bytes, zero),
                       [&] { return LLVM::SubOp::create(builder, zero, bytes); });
  return bytes;
}

SmallVector<Value> Allocator::dynamicSizesOf(Value tensor) {
  ValueRange sizes;
  if (auto view = tensor.getDefiningOp<nn::ViewOp>())
    sizes = view.getSizes();
  else if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
    sizes = empty.getDynamicSizes();
  return llvm::map_to_vector(sizes, [&](Value size) { return scalars.lookup(size); });
}

void Allocator::layOutSlots() {
  struct Slot {
    SetVector<Value> sizesInBytes;
    int64_t alignment = kBufferAlignment;
  };
  SmallVector<Slot> slots(plan.slotCount(Buffer::Early));
  DenseMap<Type, SmallVector<std::pair<SmallVector<Value>, Value>>> counted;
  for (const Buffer &buffer : plan.buffers()) {
    if (buffer.home != Buffer::Early)
      continue;
    // Thousands of buffers have a handful of shapes.
    auto &ofType = counted[buffer.firstTensor.getType()];
    SmallVector<Value> sizes = dynamicSizesOf(buffer.firstTensor);
    auto *known = llvm::find_if(ofType, [&](const auto &entry) { return entry.first == sizes; });
    if (known == ofType.end()) {
      builder.setLoc(buffer.firstTensor.getLoc());
      known = &ofType.emplace_back(sizes, countBytes(buffer.firstTensor.getType(), sizes));
    }
    slots[buffer.slot].sizesInBytes.insert(known->second);
    slots[buffer.slot].alignment = std::max(slots[buffer.slot].alignment, buffer.alignment);
  }

  Value end = word(builder, 0);
  SmallVector<Value> offsets;
  for (const Slot &slot : slots) {
    Value padded = builder.createOrFold<arith::AddIOp>(end, word(builder, slot.alignment - 1));
    offsets.push_back(builder.createOrFold<arith::AndIOp>(padded, word(builder, -slot.alignment)));
    Value bytes = slot.sizesInBytes.front();
    for (Value other : slot.sizesInBytes)
      bytes = builder.createOrFold<arith::MaxUIOp>(bytes, other);
    end = builder.createOrFold<arith::AddIOp>(offsets.back(), bytes);
  }
  if (!slots.empty()) {
    Value arena = builder.reserveArena(word(builder, kEarlyArena), end);
    for (Value offset : offsets)
      earlyAddresses.push_back(advance(builder, arena, offset));
  }

  if (unsigned lateSlots = plan.slotCount(Buffer::Late)) {
    arenaNumbers = builder.allocateWords(lateSlots);
    for (unsigned slot : llvm::seq(lateSlots))
      store(builder, word(builder, kEarlyArena + 1 + slot), addressOfArenaNumber(slot));
  }
}

Value Allocator::addressOfArenaNumber(unsigned lateSlot) {
  return advance(builder, arenaNumbers, lateSlot * kWordBytes);
}

Array Allocator::allocate(Value tensor) {
  const Buffer &buffer = plan.bufferOf(tensor);
  SmallVector<Value> sizes = dynamicSizesOf(tensor);
  if (buffer.home == Buffer::Early)
    return {earlyAddresses[buffer.slot], sizes};
  Value bytes = countBytes(tensor.getType(), sizes);
  if (buffer.home == Buffer::Output) {
    Value like = buffer.shapedLike;
    return {allocateOutput(buffer.slot, buildShape(builder, like.getType(), dynamicSizesOf(like))),
            sizes};
  }
  Value arena = load(builder, builder.getI64Type(), addressOfArenaNumber(buffer.slot));
  return {builder.reserveArena(arena, bytes), sizes};
}

Value Allocator::allocateOutput(unsigned position, ValueRange shape) {
  Value data = builder.allocateWords(1);
  builder.callOrReturn("stickleOutput", {word(builder, position), builder.list(shape), data});
  return load(builder, pointerType(builder), data);
}

void Allocator::exchangeArenas(ArrayRef<HandOver> handOvers) {
  SmallVector<std::pair<unsigned, unsigned>> moves;
  for (auto [from, to] : handOvers)
    if (isa<TensorType>(from.getType()) && &plan.bufferOf(from) != &plan.bufferOf(to))
      moves.emplace_back(plan.bufferOf(from).slot, plan.bufferOf(to).slot);

  while (!moves.empty()) {
    auto [from, to] = moves.pop_back_val();
    Value source = addressOfArenaNumber(from), target = addressOfArenaNumber(to);
    Value displaced = load(builder, builder.getI64Type(), target);
    store(builder, load(builder, builder.getI64Type(), source), target);
    store(builder, displaced, source);
    // The displaced arena may itself be on its way somewhere.
    for (auto &pending : moves)
      if (pending.first == to)
        pending.first = from;
  }
}

} // namespace stickle::emit
