// Reads sizes from the IR.
#include "size/SizeAtom.h"
#include "size/SizeInterface.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace stickle::nn {
namespace {

/// Gives what `read` does. Deep in one question the answer is kept, since a graph in which each
/// value is used twice would otherwise take exponential time.
Size readOnce(Value value, unsigned axis, function_ref<Size()> read) {
  constexpr unsigned kShallow = 3;
  thread_local DenseMap<std::pair<Value, unsigned>, Size> known;
  thread_local unsigned depth = 0;
  if (auto found = known.find({value, axis}); found != known.end())
    return found->second;
  ++depth;
  Size size = read();
  if (--depth >= kShallow)
    known[{value, axis}] = size;
  else if (depth == 0)
    known.clear();
  return size;
}

/// The tensor that a chain of ops updates in place, to give `tensor`.
Value firstDestination(Value tensor) {
  while (auto update = tensor.getDefiningOp<DestinationStyleOpInterface>())
    tensor = update.getTiedOpOperand(cast<OpResult>(tensor))->get();
  return tensor;
}

/// Whether a loop's body only ever updates this carried tensor in place, or yields the same sizes.
bool keepsSize(scf::ForOp loop, BlockArgument carried, unsigned axis) {
  Value yielded = firstDestination(loop.getTiedLoopYieldedValue(carried)->get());
  if (yielded == carried)
    return true;
  auto empty = yielded.getDefiningOp<tensor::EmptyOp>();
  if (!empty || !empty.getType().isDynamicDim(axis))
    return false;
  // A size computed inside the loop could lead back to the carried tensor, and so to this question.
  Value size = empty.getDynamicSize(axis);
  return loop.isDefinedOutsideOfLoop(size) &&
         Size::of(size) == sizeOf(loop.getTiedLoopInit(carried)->get(), axis);
}

/// The dynamic size that `tensor`'s producer gives it, if it says.
std::optional<Size> producedSize(Value tensor, unsigned axis) {
  if (auto carried = dyn_cast<BlockArgument>(tensor)) {
    auto loop = dyn_cast_or_null<scf::ForOp>(carried.getOwner()->getParentOp());
    if (loop && loop.getBody()->mightHaveTerminator() && keepsSize(loop, carried, axis))
      return sizeOf(loop.getTiedLoopInit(carried)->get(), axis);
    return std::nullopt;
  }
  auto result = cast<OpResult>(tensor);
  unsigned dynamicAxis = cast<ShapedType>(tensor.getType()).getDynamicDimIndex(axis);
  return TypeSwitch<Operation *, std::optional<Size>>(result.getOwner())
      .Case([&](DestinationStyleOpInterface) { return sizeOf(firstDestination(tensor), axis); })
      .Case([&](tensor::EmptyOp op) { return Size::of(op.getDynamicSize(axis)); })
      .Case([&](tensor::CastOp op) { return sizeOf(op.getSource(), axis); })
      .Case([&](tensor::ExtractSliceOp op) { return Size::of(op.getSizes()[dynamicAxis]); })
      .Case([&](tensor::PadOp op) {
        return sizeOf(op.getSource(), axis) + Size::of(op.getMixedLowPad()[axis]) +
               Size::of(op.getMixedHighPad()[axis]);
      })
      .Case([&](tensor::ConcatOp op) -> std::optional<Size> {
        // A longer sum would be added up again for each question.
        constexpr size_t kMaxPieces = 64;
        if (axis == op.getDim() && op->getNumOperands() > kMaxPieces)
          return std::nullopt;
        Size total;
        for (Value input :
             op.getInputs().take_front(axis == op.getDim() ? op->getNumOperands() : 1))
          total += readOnce(input, axis, [&] { return sizeOf(input, axis); });
        return total;
      })
      .Case([&](scf::ForOp op) { return producedSize(op.getTiedLoopRegionIterArg(result), axis); })
      .Default([&](Operation *op) -> std::optional<Size> {
        auto *sizes = dyn_cast_or_null<SizeInterface>(op->getDialect());
        return sizes ? sizes->sizeOf(result, axis) : std::nullopt;
      });
}

} // namespace

Size Size::of(OpFoldResult index) {
  if (std::optional<int64_t> fixed = getConstantIntValue(index))
    return *fixed;
  auto value = cast<Value>(index);
  Operation *op = value.getDefiningOp();
  // No model's sizes are this deep, and each question would read the whole chain again.
  constexpr unsigned kMaxDepth = 128;
  thread_local unsigned depth = 0;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (!op || depth > kMaxDepth)
    return symbol(value);
  auto operand = [&](unsigned position) {
    Value source = op->getOperand(position);
    return readOnce(source, 0, [&] {
      Size size = of(source);
      auto isLong = [](const Term &term) { return term.factors.size() > Atom::kMaxFactors; };
      bool isTooLong = size.terms.size() > Atom::kMaxTerms || llvm::any_of(size.terms, isLong) ||
                       Atom::countParts(size) > Atom::kMaxParts;
      return isTooLong ? symbol(source) : size;
    });
  };

  if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::MinSIOp, arith::MaxSIOp>(op)) {
    Size lhs = operand(0), rhs = operand(1);
    return TypeSwitch<Operation *, Size>(op)
        .Case([&](arith::AddIOp) { return lhs + rhs; })
        .Case([&](arith::SubIOp) { return lhs - rhs; })
        .Case([&](arith::MulIOp) { return lhs * rhs; })
        .Case([&](arith::MinSIOp) { return min(lhs, rhs); })
        .Default([&](Operation *) { return max(lhs, rhs); });
  }
  if (isa<arith::FloorDivSIOp>(op)) {
    Size divisor = operand(1);
    const Atom *guard = divisor.asAtom();
    if (guard && guard->kind == Atom::Max && guard->rhs == 1)
      return operand(0).floorDiv(guard->lhs);
    if (Size(1).isKnownAtMost(divisor))
      return operand(0).floorDiv(divisor);
  }
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    // Only Size::build writes this form, and only for sizes that were checked to broadcast.
    auto isOne = select.getCondition().getDefiningOp<arith::CmpIOp>();
    if (isOne && isOne.getPredicate() == arith::CmpIPredicate::eq &&
        isOne.getLhs() == select.getFalseValue() && matchPattern(isOne.getRhs(), m_One())) {
      Size lhs = operand(2), rhs = operand(1);
      return Size(Atom{.kind = Atom::Broadcast, .lhs = lhs, .rhs = rhs});
    }
  }
  if (auto dim = dyn_cast<tensor::DimOp>(op))
    if (std::optional<int64_t> axis = dim.getConstantIndex())
      return sizeOf(dim.getSource(), *axis);
  return symbol(value);
}

Size sizeOf(Value tensor, unsigned axis) {
  auto type = cast<ShapedType>(tensor.getType());
  if (!type.isDynamicDim(axis))
    return type.getDimSize(axis);
  if (std::optional<Size> size = producedSize(tensor, axis))
    return *size;
  return Size(Size::Atom{.kind = Size::Atom::Dimension, .value = tensor, .axis = axis});
}

Shape shapeOf(Value tensor) {
  Shape shape;
  for (unsigned axis : llvm::seq<unsigned>(cast<ShapedType>(tensor.getType()).getRank()))
    shape.push_back(sizeOf(tensor, axis));
  return shape;
}

bool endsLongChain(Value tensor) {
  constexpr size_t kMaxLinks = 16;
  SetVector<Operation *> links;
  auto follow = [&](Value value) {
    if (isa_and_present<tensor::PadOp, tensor::ConcatOp>(value.getDefiningOp()) &&
        !cast<ShapedType>(value.getType()).hasStaticShape())
      links.insert(value.getDefiningOp());
  };
  follow(tensor);
  for (size_t next = 0; next < links.size() && links.size() < kMaxLinks; ++next)
    llvm::for_each(links[next]->getOperands(), follow);
  return links.size() >= kMaxLinks;
}

Shape loopSizesOf(Operation *linalgOp) {
  auto op = cast<linalg::LinalgOp>(linalgOp);
  Shape sizes(op.getNumLoops());
  // Outputs come last and so have the last word.
  for (OpOperand &operand : op->getOpOperands())
    for (auto [axis, result] : llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(result))
        sizes[loop.getPosition()] = sizeOf(operand.get(), axis);
  return sizes;
}

} // namespace stickle::nn
