// Softmax becomes its reductions and maps, which the kernel planner brings back together. A
// concatenation becomes one insertion per piece, so that each piece's kernel writes straight into
// the whole.
#include "cpu/fuse/Passes.h"

#include "ir/Tensors.h"
#include "ir/Views.h"

#include "mlir/Dialect/Math/IR/Math.h"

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

Value decompose(ImplicitLocOpBuilder &builder, tensor::ConcatOp op) {
  Value whole = nn::empty(builder, nn::shapeOf(op), op.getType().getElementType());
  Shape offsets(op.getRank());
  for (Value piece : op.getInputs()) {
    whole = nn::insertSlice(builder, piece, whole, offsets);
    offsets[op.getDim()] =
        materialize(builder, offsets[op.getDim()] + nn::sizeOf(piece, op.getDim()));
  }
  return whole;
}

template <typename Op> void decomposeAll(ModuleOp module) {
  module.walk([](Op op) {
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    Value result = op->getResult(0);
    result.replaceAllUsesWith(nn::reshapeLike(builder, decompose(builder, op), result));
    op.erase();
  });
}

} // namespace

LogicalResult decompose(ModuleOp module) {
  decomposeAll<linalg::SoftmaxOp>(module);
  decomposeAll<tensor::ConcatOp>(module);
  return success();
}

} // namespace stickle::cpu
