#include "cpu/codegen/Blocking.h"

#include "cpu/codegen/Memory.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace stickle::cpu {

Blocking Blocking::cut(ImplicitLocOpBuilder &builder, const Size &total, const Size &limit,
                       int64_t unit) {
  Size length = materialize(builder, total.ceilDiv(total.ceilDiv(limit)).roundUp(unit));
  return {total, length, materialize(builder, total.ceilDiv(length))};
}

Size Blocking::lengthOf(const Size &block) const {
  if (count == 1)
    return total;
  return total.mod(length) == 0 ? length : Size::min(total - block * length, length);
}

CachedBlock::CachedBlock(Kernel &kernel, Type element, const Size &count)
    : pointer(kernel.allocateScratch(element, count)), tag(kernel.allocateClearedIndex()) {}

Value CachedBlock::provide(ImplicitLocOpBuilder &builder, const Size &block,
                           function_ref<void()> gather) const {
  Value wanted = (block + 1).build(builder);
  Value differs = arith::CmpIOp::create(builder, arith::CmpIPredicate::ne,
                                        load(builder, tag, wanted.getType()), wanted);
  auto branch = scf::IfOp::create(builder, differs);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  store(builder, wanted, tag);
  gather();
  return pointer;
}

void forEachItem(Kernel &kernel, ArrayRef<Size> grid, function_ref<void(ArrayRef<Size>)> body) {
  buildLoop(kernel.builder, kernel.begin(), kernel.end(), [&](const Size &item) {
    Shape place = nn::delinearize(item, grid);
    for (Size &index : place)
      index = materialize(kernel.builder, index);
    body(place);
  });
}

Values nextIndices(ImplicitLocOpBuilder &builder, ValueRange indices, ArrayRef<Size> sizes) {
  Values next = indices;
  Value zero = Size(0).build(builder), carry = Size(1).build(builder);
  for (size_t axis : llvm::reverse(llvm::seq(next.size()))) {
    Value moved = arith::AddIOp::create(builder, indices[axis], carry);
    Value wraps =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, moved, sizes[axis].build(builder));
    next[axis] = arith::SelectOp::create(builder, wraps, zero, moved);
    carry = arith::IndexCastUIOp::create(builder, builder.getIndexType(), wraps);
  }
  return next;
}

Size countFrom(ImplicitLocOpBuilder &builder, const Size &first, const Size &total,
               const Size &limit, int64_t unit) {
  // Counted in vectors where that is exact, so that no masked step is written.
  int64_t exact = total.mod(unit) == 0 ? unit : 1;
  return materialize(builder, Size::min(total - first, limit).floorDiv(exact)) * exact;
}

} // namespace stickle::cpu
