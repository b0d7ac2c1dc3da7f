// Elements of padded tensors. A test that differs between lanes becomes a mask. One that holds for
// all of them chooses between the source's row and a row of padding, or else becomes a branch.
// Where the schedule keeps the interior apart from the borders, the interior has no test.
#include "cpu/codegen/ElementEmitter.h"

#include "cpu/codegen/Memory.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace stickle::cpu {

bool ElementEmitter::isInside(ArrayRef<Size> margins) {
  if (trace)
    llvm::append_range(trace->margins, margins);
  return llvm::all_of(margins,
                      [&](const Size &margin) { return llvm::is_contained(keptMargins, margin); });
}

/// A padding that repeats the source reads at `select(0 <= i && i < size, i, ...)`. This gives `i`.
std::optional<Size> ElementEmitter::indexAwayFromBorder(Iteration &iteration, Value index,
                                                        const Size &size) {
  auto choice = index.getDefiningOp<arith::SelectOp>();
  if (!choice || (!trace && keptMargins.empty()))
    return std::nullopt;
  SmallVector<Size> margins;
  for (Values tests{choice.getCondition()}; !tests.empty();) {
    Operation *test = tests.pop_back_val().getDefiningOp();
    if (isa_and_present<arith::AndIOp>(test)) {
      llvm::append_range(tests, test->getOperands());
      continue;
    }
    auto order = dyn_cast_if_present<arith::CmpIOp>(test);
    if (!order || !order.getLhs().getType().isIndex())
      return std::nullopt;
    using enum arith::CmpIPredicate;
    arith::CmpIPredicate predicate = order.getPredicate();
    if (!llvm::is_contained({slt, sle, sgt, sge}, predicate))
      return std::nullopt;
    Size gap = indexIn(iteration, order.getRhs()) - indexIn(iteration, order.getLhs());
    margins.push_back((predicate == slt || predicate == sle ? gap : 0 - gap) -
                      (predicate == slt || predicate == sgt));
  }
  Size usual = indexIn(iteration, choice.getTrueValue());
  margins.append({usual, size - 1 - usual});
  return isInside(margins) ? std::optional(usual) : std::nullopt;
}

/// A row is what lies inside the innermost padded axis, such as a pixel's channels. The choice is
/// the same all along it, so LLVM moves that out of the inner loops. Null if there is no such row.
Value ElementEmitter::loadFromEitherRow(tensor::PadOp op, ArrayRef<Size> indices, Value inside) {
  constexpr int64_t kMaxRowLength = 4096;
  SmallVector<OpFoldResult> lows = op.getMixedLowPad(), highs = op.getMixedHighPad();
  size_t rowAxes = 0;
  for (auto [low, high] : llvm::zip(llvm::reverse(lows), llvm::reverse(highs))) {
    if (!isZeroInteger(low) || !isZeroInteger(high))
      break;
    ++rowAxes;
  }
  Shape row(ArrayRef<Size>(nn::shapeOf(op)).take_back(rowAxes));
  std::optional<int64_t> length = nn::product(row).constant();
  std::optional<Address> address = addressOf(op.getSource(), indices);
  if (!length || *length > kMaxRowLength || !address)
    return {};
  Size within = nn::linearize(indices.take_back(rowAxes), row);
  if (trace) {
    // Keeps a loop from running on into the next row, which the padding does not have.
    trace->indices.push_back(within);
    return {};
  }
  address->offset = address->offset - within;
  if (lanes.varies(address->offset))
    return {};
  Value source = pointerTo(builder, *address);
  Value start = arith::SelectOp::create(builder, inside, source,
                                        kernel.rowOf(op.getConstantPaddingValue(), *length));
  return lanes.load(builder, {start, address->element, within});
}

Value ElementEmitter::padded(tensor::PadOp op, ArrayRef<Size> position) {
  Shape indices(position);
  Value uniformlyInside, insideByLane;
  for (auto [axis, low, high] : llvm::enumerate(op.getMixedLowPad(), op.getMixedHighPad())) {
    if (isZeroInteger(low) && isZeroInteger(high))
      continue;
    indices[axis] = indices[axis] - Size::of(low);
    if (isInside({indices[axis], nn::sizeOf(op.getSource(), axis) - 1 - indices[axis]}))
      continue;
    Value index = number(indices[axis]), size = nn::sizeOf(op.getSource(), axis).build(builder);
    bool varies = lanes.varies(indices[axis]);
    Value inside = arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, index,
                                         varies ? lanes.broadcast(builder, size) : size);
    Value &all = varies ? insideByLane : uniformlyInside;
    all = all ? arith::AndIOp::create(builder, all, inside) : inside;
  }
  if (uniformlyInside && !insideByLane)
    if (Value value = loadFromEitherRow(op, indices, uniformlyInside))
      return value;

  Value scalar = op.getConstantPaddingValue();
  if (op.getRegion().isAncestor(scalar.getParentRegion()))
    scalar = builder.clone(*scalar.getDefiningOp())->getResult(0);
  bool varies = llvm::any_of(indices, [&](const Size &index) { return lanes.varies(index); });
  auto widen = [&](Value value) { return varies ? lanes.broadcast(builder, value) : value; };
  Value padding = widen(scalar);
  auto readSource = [&]() -> Value {
    ElementEmitter inner = across(insideByLane ? lanes.where(builder, insideByLane) : lanes);
    inner.indirect = true;
    Value value = widen(inner.at(op.getSource(), indices));
    return insideByLane ? arith::SelectOp::create(builder, insideByLane, value, padding) : value;
  };
  if (!uniformlyInside)
    return readSource();

  auto branch = scf::IfOp::create(builder, padding.getType(), uniformlyInside, true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(builder, readSource());
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, padding);
  return branch.getResult(0);
}

} // namespace stickle::cpu
