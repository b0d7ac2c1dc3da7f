#include "cpu/codegen/Blocking.h"

#include "cpu/codegen/Memory.h"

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
  Expr wanted = exprOf(builder, block + 1);
  auto branch =
      scf::IfOp::create(builder, Expr(builder, load(builder, tag, wanted.type())) != wanted);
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
  Expr carry = exprOf(builder, 1);
  for (size_t axis : llvm::reverse(llvm::seq(next.size()))) {
    Expr moved = Expr(builder, indices[axis]) + carry;
    Expr wraps = moved == exprOf(builder, sizes[axis]);
    next[axis] = select(wraps, 0, moved);
    carry = wraps.to(builder.getIndexType());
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
