// Softmax becomes its reductions and maps, which the kernel planner brings back together. A
// concatenation becomes one insertion per piece, so that each piece's kernel writes straight into
// the whole.
#include "cpu/fuse/Passes.h"

#include "dialect/nn/Ops.h"
#include "ir/Tensors.h"
#include "ir/Views.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Iterators.h"

namespace stickle::cpu {
namespace {

using nn::Shape;

template <typename Op> Value apply(ImplicitLocOpBuilder &builder, ValueRange elements) {
  return Op::create(builder, elements[0], elements[1]);
}

Value decompose(ImplicitLocOpBuilder &builder, linalg::SoftmaxOp op) {
  auto stored = cast<FloatType>(getElementTypeOrSelf(op.getInput()));
  FloatType type = stored.getWidth() < 32 ? builder.getF32Type() : stored;
  Value input = nn::converted(builder, op.getInput(), type);
  Shape shape = nn::shapeOf(input);
  AffineMap each = builder.getMultiDimIdentityMap(shape.size());
  AffineMap row = each.dropResult(op.getDimension());

  auto number = [&](ImplicitLocOpBuilder &at, double value) -> Value {
    return arith::ConstantOp::create(at, at.getFloatAttr(type, value));
  };
  auto reduceRows = [&](Value tensor, double neutral, nn::BodyBuilder body) {
    Value start = nn::fill(builder, nn::evaluate(row, shape), number(builder, neutral));
    return nn::generic(builder, tensor, start, {each, row}, body);
  };
  auto combineWithRows = [&](Value tensor, Value rows, nn::BodyBuilder body) {
    return nn::generic(builder, {tensor, rows}, nn::empty(builder, shape, type), {each, row, each},
                       body);
  };

  // The maximum may pass over a NaN, which still reaches the whole row through the sum.
  Value largest = reduceRows(input, -HUGE_VAL, apply<arith::MaxNumFOp>);
  Value powers =
      combineWithRows(input, largest, [](ImplicitLocOpBuilder &inner, ValueRange elements) {
        return math::ExpOp::create(inner, apply<arith::SubFOp>(inner, elements),
                                   arith::FastMathFlags::afn)
            .getResult();
      });
  Value total = reduceRows(powers, 0, apply<arith::AddFOp>);
  Value scale =
      nn::map(builder, total, type, [&](ImplicitLocOpBuilder &inner, ValueRange elements) {
        return apply<arith::DivFOp>(inner, {number(inner, 1), elements[0]});
      });
  return nn::converted(builder, combineWithRows(powers, scale, apply<arith::MulFOp>), stored);
}

/// The concatenation that makes `piece` for `outer` alone, and along the same axis.
tensor::ConcatOp findInner(Value piece, tensor::ConcatOp outer) {
  Value source = piece;
  while (source.hasOneUse() && source.getDefiningOp<nn::ReshapeOp>())
    source = source.getDefiningOp()->getOperand(0);
  auto inner = source.getDefiningOp<tensor::ConcatOp>();
  if (!inner || !inner->hasOneUse() || inner->getBlock() != outer->getBlock() ||
      inner.getDim() != outer.getDim() || inner.getRank() != outer.getRank())
    return {};
  // Then a reshape on the way only states the length anew.
  bool keepsOtherAxes = llvm::all_of(llvm::seq<uint64_t>(outer.getRank()), [&](uint64_t axis) {
    return axis == outer.getDim() || nn::sizeOf(source, axis) == nn::sizeOf(piece, axis);
  });
  return keepsOtherAxes ? inner : nullptr;
}

/// Takes the pieces of inner concatenations for its own, so that a chain copies each piece once.
SmallVector<Value> piecesOf(tensor::ConcatOp op) {
  SmallVector<Value> pieces, pending = op.getInputs();
  while (!pending.empty()) {
    Value piece = pending.pop_back_val();
    if (tensor::ConcatOp inner = findInner(piece, op))
      llvm::append_range(pending, inner.getInputs());
    else
      pieces.push_back(piece);
  }
  std::ranges::reverse(pieces);
  return pieces;
}

Value concatenate(ImplicitLocOpBuilder &builder, tensor::ConcatOp op, ArrayRef<Value> pieces) {
  // Among more pieces than this, equal ones share a kernel, which is told where each goes.
  constexpr size_t kFewPieces = 4;
  // The whole's sizes are stated again this often, since they are read through all insertions.
  constexpr size_t kMaxInsertionsInRow = 16;

  uint64_t axis = op.getDim();
  Shape starts;
  nn::Size end;
  for (Value piece : pieces) {
    if (pieces.size() > kFewPieces)
      end = nn::Size::symbol(nn::OpaqueSizeOp::create(builder, end.build(builder)));
    starts.push_back(end);
    end = materialize(builder, end + nn::sizeOf(piece, axis));
  }
  Shape shape = nn::shapeOf(op), offsets(op.getRank());
  if (shape[axis].dependsOn(op))
    shape[axis] = end;

  Value empty = nn::empty(builder, shape, op.getType().getElementType()), whole = empty;
  for (auto [position, piece, start] : llvm::enumerate(pieces, starts)) {
    if (position > 0 && position % kMaxInsertionsInRow == 0)
      whole = nn::ReshapeOp::create(builder, empty.getType(), whole,
                                    empty.getDefiningOp()->getOperands());
    offsets[axis] = start;
    whole = nn::insertSlice(builder, piece, whole, offsets);
  }
  return whole;
}

void replace(ImplicitLocOpBuilder &builder, Operation *op, Value replacement) {
  Value result = op->getResult(0);
  result.replaceAllUsesWith(nn::reshapeLike(builder, replacement, result));
  op->erase();
}

} // namespace

LogicalResult decompose(ModuleOp module) {
  module.walk([](linalg::SoftmaxOp op) {
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    replace(builder, op, decompose(builder, op));
  });
  // From the last to the first, so that an outer one finds its inner ones whole.
  module.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isa<tensor::ConcatOp, nn::ReshapeOp>(op) && op->use_empty()) {
      op->erase();
    } else if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
      ImplicitLocOpBuilder builder(op->getLoc(), op);
      replace(builder, concat, concatenate(builder, concat, piecesOf(concat)));
    }
  });
  return success();
}

} // namespace stickle::cpu
