#include "ir/Attention.h"

#include "ir/Expr.h"
#include "ir/Views.h"

#include "mlir/IR/IRMapping.h"

namespace stickle::nn {
namespace {

/// Reads the axes of a tensor along these of so many loops.
AffineMap along(MLIRContext *context, unsigned loops, ArrayRef<unsigned> axes) {
  return AffineMap::getMultiDimMapWithTargets(loops, axes, context);
}

/// Gives each of a group of query heads the head that they share.
Value repeatHeads(ImplicitLocOpBuilder &builder, Value shared, const Size &heads) {
  Shape shape = shapeOf(shared);
  if (shape[1] == heads)
    return shared;
  Value repeated =
      copy(builder, shared, {shape[0], shape[1], heads.floorDiv(shape[1]), shape[2], shape[3]},
           along(builder.getContext(), 5, {0, 1, 3, 4}));
  return reshape(builder, repeated, {shape[0], heads, shape[2], shape[3]});
}

/// Adds a matrix product for each head to `start`. The loops are the batch, the heads, the rows,
/// the columns and the depth.
Value multiply(ImplicitLocOpBuilder &builder, Value left, Value right,
               ArrayRef<unsigned> loopsOfRight, Value start) {
  MLIRContext *context = builder.getContext();
  return generic(builder, {left, repeatHeads(builder, right, sizeOf(left, 1))}, start,
                 {along(context, 5, {0, 1, 2, 4}), along(context, 5, loopsOfRight),
                  along(context, 5, {0, 1, 2, 3})},
                 [](ImplicitLocOpBuilder &inner, ValueRange x) {
                   Expr first = Expr(inner, x[0]).to(x[2].getType());
                   return Expr(inner, x[2]) + first * Expr(inner, x[1]).to(x[2].getType());
                 });
}

/// Applies `body` to tensors whose axes are the scores' own, or repeated.
Value mapScores(ImplicitLocOpBuilder &builder, ValueRange inputs, ArrayRef<Size> shape,
                Type element, BodyBuilder body) {
  AffineMap each = builder.getMultiDimIdentityMap(4);
  SmallVector<AffineMap> maps;
  for (Value input : inputs)
    maps.push_back(llvm::equal(shapeOf(input), shape) ? each
                                                      : repeatingMap(input, 4, each.getResults()));
  maps.push_back(each);
  return generic(builder, inputs, empty(builder, shape, element), maps, body);
}

/// Which keys are in each query's span.
Value spellOutSpans(ImplicitLocOpBuilder &builder, AttentionOp op) {
  Shape shape{1, 1, 1, sizeOf(op.getKeys(), 2)};
  SmallVector<Value> bounds;
  for (Value bound : {op.getBegins(), op.getEnds()}) {
    if (!bound)
      continue;
    Shape own{sizeOf(bound, 0), 1, sizeOf(bound, 1), 1};
    bounds.push_back(reshape(builder, bound, own));
    for (auto [size, other] : llvm::zip_equal(shape, own))
      size = other == 1 ? size : other;
  }
  return mapScores(builder, bounds, shape, builder.getI1Type(),
                   [&](ImplicitLocOpBuilder &inner, ValueRange x) {
                     Expr key(inner, linalg::IndexOp::create(inner, kKeyAxis));
                     auto bound = [&](size_t i) { return Expr(inner, x[i]).to(key.type()); };
                     if (bounds.size() == 2)
                       return (key >= bound(0)) & (key < bound(1));
                     return op.getBegins() ? key >= bound(0) : key < bound(0);
                   });
}

Value softmax(ImplicitLocOpBuilder &builder, Value scores) {
  return linalg::SoftmaxOp::create(builder, scores.getType(), scores, emptyLike(builder, scores),
                                   kKeyAxis)
      ->getResult(0);
}

Value softmaxWithSinks(ImplicitLocOpBuilder &builder, Value scores, Value sinks) {
  Shape shape = shapeOf(scores);
  Value column = copy(builder, converted(builder, sinks, getElementTypeOrSelf(scores)),
                      {shape[0], shape[1], shape[2], 1}, along(builder.getContext(), 4, kHeadAxis));
  return slice(builder, softmax(builder, concat(builder, {scores, column}, kKeyAxis)), Shape(4),
               shape);
}

Value zeroHiddenRows(ImplicitLocOpBuilder &builder, Value weights, Value scores) {
  Shape shape = shapeOf(scores);
  Type number = getElementTypeOrSelf(scores);
  AffineMap each = builder.getMultiDimIdentityMap(4), row = each.dropResult(kKeyAxis);
  Value lowest = arith::ConstantOp::create(builder, builder.getFloatAttr(number, -HUGE_VAL));
  Value best = generic(builder, scores, fill(builder, evaluate(row, shape), lowest), {each, row},
                       [](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
                         return arith::MaximumFOp::create(inner, x[1], x[0]);
                       });
  return generic(builder, {weights, best}, empty(builder, shape, number), {each, row, each},
                 [](ImplicitLocOpBuilder &inner, ValueRange x) {
                   return select(Expr(inner, x[1]) == -HUGE_VAL, 0, Expr(inner, x[0]));
                 });
}

} // namespace

AttentionOp buildAttention(ImplicitLocOpBuilder &builder, const AttentionOperands &operands,
                           Type number, BodyBuilder score) {
  Shape queries = shapeOf(operands.queries);
  Value output =
      zeros(builder, {queries[0], queries[2], queries[1], sizeOf(operands.values, 3)}, number);
  auto op = AttentionOp::create(builder, output.getType(), operands.queries, operands.keys,
                                operands.values, operands.terms, operands.begins, operands.ends,
                                /*limits=*/Value(), /*flat=*/Value(), operands.sinks, output,
                                operands.zeroed);
  Block &body = op.getRegion().emplaceBlock();
  body.addArgument(number, op.getLoc());
  for (Value term : operands.terms)
    body.addArgument(getElementTypeOrSelf(term), op.getLoc());
  auto inner = ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), &body);
  ScoreOp::create(inner, score(inner, body.getArguments()));
  return op;
}

Shape shapeOfScores(AttentionOp op) {
  Shape shape = shapeOf(op.getQueries());
  shape[kKeyAxis] = sizeOf(op.getKeys(), 2);
  return shape;
}

AffineMap repeatingMap(Value tensor, unsigned loops, ArrayRef<AffineExpr> indices) {
  SmallVector<AffineExpr> read(indices);
  for (auto [index, size] : llvm::zip_equal(read, cast<ShapedType>(tensor.getType()).getShape()))
    if (size == 1)
      index = getAffineConstantExpr(0, tensor.getContext());
  return AffineMap::get(loops, 0, read, tensor.getContext());
}

Value applyBody(ImplicitLocOpBuilder &builder, Block &body, ValueRange arguments) {
  IRMapping copies;
  copies.map(body.getArguments(), arguments);
  for (Operation &step : body.without_terminator())
    builder.clone(step, copies);
  return copies.lookupOrDefault(body.getTerminator()->getOperand(0));
}

Value spellOutScores(ImplicitLocOpBuilder &builder, AttentionOp op, double outside) {
  Shape shape = shapeOfScores(op);
  Type number = op.getType().getElementType();
  SmallVector<Value> inputs{multiply(builder, op.getQueries(), op.getKeys(), {0, 1, 3, 4},
                                     zeros(builder, shape, number))};
  llvm::append_range(inputs, op.getTerms());
  Value scores =
      mapScores(builder, inputs, shape, number, [&](ImplicitLocOpBuilder &inner, ValueRange x) {
        return applyBody(inner, *op.getBody(), x.drop_back());
      });
  if (op.getLimits() || (!op.getBegins() && !op.getEnds()))
    return scores;
  return mapScores(builder, {scores, spellOutSpans(builder, op)}, shape, number,
                   [&](ImplicitLocOpBuilder &inner, ValueRange x) {
                     return select(Expr(inner, x[1]), Expr(inner, x[0]), outside);
                   });
}

Value spellOutWeights(ImplicitLocOpBuilder &builder, AttentionOp op) {
  Value scores = spellOutScores(builder, op, -HUGE_VAL);
  Value weights =
      op.getSinks() ? softmaxWithSinks(builder, scores, op.getSinks()) : softmax(builder, scores);
  if (op.getZeroed() == Zeroed::HiddenRows)
    return zeroHiddenRows(builder, weights, scores);
  if (op.getZeroed() == Zeroed::None)
    return weights;
  return map(builder, weights, getElementTypeOrSelf(weights),
             [](ImplicitLocOpBuilder &inner, ValueRange x) {
               return select(isNan(Expr(inner, x[0])), 0, Expr(inner, x[0]));
             });
}

Value spellOutResult(ImplicitLocOpBuilder &builder, AttentionOp op) {
  constexpr int64_t kSwapHeadsAndQueries[] = {0, 2, 1, 3};
  Value start = op.getOutput();
  if (auto filled = start.getDefiningOp<linalg::FillOp>())
    start = fill(builder, evaluate(along(op.getContext(), 4, {0, 2, 1, 3}), shapeOf(start)),
                 filled.value());
  else
    start = transpose(builder, start, kSwapHeadsAndQueries);
  Value mixed =
      multiply(builder, spellOutWeights(builder, op), op.getValues(), {0, 1, 4, 3}, start);
  return transpose(builder, mixed, kSwapHeadsAndQueries);
}

} // namespace stickle::nn
