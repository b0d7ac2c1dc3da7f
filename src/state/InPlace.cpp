#include "state/InPlace.h"

#include "dialect/state/Ops.h"
#include "ir/RuntimeCall.h"
#include "ir/Tensors.h"
#include "ir/Views.h"
#include "runtime/model/Entries.h"

namespace stickle::state {
namespace {

using nn::Shape;
using nn::Size;

/// Whether anything but `use` needs the elements of `tensor`.
bool hasOtherReaders(Value tensor, const OpOperand &use) {
  return llvm::any_of(tensor.getUses(), [&](OpOperand &other) {
    if (auto reshape = dyn_cast<nn::ReshapeOp>(other.getOwner()))
      return hasOtherReaders(reshape, use);
    return &other != &use && !isa<tensor::DimOp>(other.getOwner());
  });
}

/// The one axis on which the op replaces less than everything.
std::optional<unsigned> findAxisOfEntries(tensor::InsertSliceOp op) {
  Shape part = nn::shapeOf(op.getSource()), whole = nn::shapeOf(op.getDest());
  if (part.size() != whole.size() || !op.hasUnitStride())
    return std::nullopt;
  auto axes = llvm::filter_to_vector(llvm::seq<unsigned>(whole.size()),
                                     [&](unsigned axis) { return part[axis] != whole[axis]; });
  return axes.size() == 1 ? std::optional(axes.front()) : std::nullopt;
}

/// The operands of a `state.write_entries`, which the other two writers are special cases of.
struct Write {
  Value entries, starts, ends;
};

Write describeWrite(ImplicitLocOpBuilder &builder, const InPlaceUpdate &update) {
  auto startAt = [&](const Size &start) -> Value {
    Value number = arith::IndexCastOp::create(builder, builder.getI64Type(), start.build(builder));
    return tensor::FromElementsOp::create(builder, ValueRange(number));
  };
  if (auto write = dyn_cast<WriteEntriesOp>(update.writer))
    return {write.getEntries(), write.getStarts(), write.getEnds()};
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(update.writer))
    return {insert.getSource(), startAt(Size::of(insert.getMixedOffsets()[update.axis]))};
  ValueRange pieces = update.writer->getOperands().drop_front();
  return {pieces.size() == 1 ? pieces.front() : nn::concat(builder, pieces, update.axis),
          startAt(nn::sizeOf(update.past, update.axis))};
}

/// The state, as a tensor with the sizes of `like`. Only a state that grows has room to spare.
Value readState(ImplicitLocOpBuilder &builder, unsigned index, Value like,
                std::optional<unsigned> growingAxis) {
  Shape shape = nn::shapeOf(like);
  RankedTensorType type = nn::tensorType(shape, getElementTypeOrSelf(like));
  SmallVector<int64_t> sizes(type.getShape());
  if (growingAxis)
    sizes[*growingAxis] = ShapedType::kDynamic;
  Value buffer = BufferOp::create(builder, type.clone(sizes), index);
  if (!growingAxis)
    return nn::reshapeLike(builder, buffer, like);
  Shape room = shape;
  room[*growingAxis] = nn::sizeOf(buffer, *growingAxis);
  Value used = nn::slice(builder, nn::reshape(builder, buffer, room), Shape(shape.size()), shape);
  return nn::castTo(builder, used, like.getType());
}

} // namespace

std::optional<InPlaceUpdate> matchInPlace(BlockArgument past, Value present,
                                          const CheckedSizes &sizes) {
  if (sizes.originOf(present) == past)
    return InPlaceUpdate{past};
  Operation *writer = sizes.originOf(present).getDefiningOp();
  // Entries that are appended leave the earlier ones as they are, for whoever else reads them.
  if (auto concat = dyn_cast_or_null<tensor::ConcatOp>(writer);
      concat && concat->getNumOperands() > 1 && sizes.originOf(concat->getOperand(0)) == past)
    return InPlaceUpdate{past, writer, unsigned(concat.getDim())};

  auto overwrite = [&](OpOperand &cache, std::optional<unsigned> axis) {
    bool isSafe = axis && sizes.originOf(cache.get()) == past && !hasOtherReaders(past, cache);
    return isSafe ? std::optional(InPlaceUpdate{past, writer, *axis}) : std::nullopt;
  };
  if (auto write = dyn_cast_or_null<WriteEntriesOp>(writer))
    return overwrite(write.getCacheMutable(), write.getAxis());
  if (auto insert = dyn_cast_or_null<tensor::InsertSliceOp>(writer))
    return overwrite(insert.getDestMutable(), findAxisOfEntries(insert));
  return std::nullopt;
}

void writeInPlace(const InPlaceUpdate &update, unsigned index) {
  auto [past, writer, axis] = update;
  std::optional<unsigned> growingAxis;
  if (writer) {
    ImplicitLocOpBuilder builder(writer->getLoc(), writer);
    Value present = writer->getResult(0);
    Size length = nn::sizeOf(present, axis);
    auto [entries, starts, ends] = describeWrite(builder, update);
    if (ends || isa<tensor::ConcatOp>(writer))
      growingAxis = axis;
    using Places = nn::Input<int64_t>;
    STICKLE_RUNTIME(stickleWriteState)
        .call(builder, /*alignment=*/1,
              {index, axis, length, nn::sizeOf(entries, axis), nn::Input<void>{entries},
               nn::sizeOf(starts, 0), Places{starts}, bool(ends), Places{ends ? ends : starts}});
    present.replaceAllUsesWith(readState(builder, index, present, growingAxis));
    writer->erase();
  }

  SmallVector<OpOperand *> readers;
  for (OpOperand &use : past.getUses())
    if (!isa<tensor::DimOp>(use.getOwner()))
      readers.push_back(&use);
  auto builder = ImplicitLocOpBuilder::atBlockBegin(past.getLoc(), past.getOwner());
  Value before = readState(builder, index, past, growingAxis);
  for (OpOperand *reader : readers)
    reader->set(before);
}

} // namespace stickle::state
