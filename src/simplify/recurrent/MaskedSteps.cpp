#include "simplify/recurrent/MaskedSteps.h"

#include "ir/Expr.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace stickle::simplify {
namespace {

using nn::Expr;
using nn::Shape;
using nn::Size;

Expr at(ImplicitLocOpBuilder &builder, Value tensor, ValueRange indices) {
  return {builder, tensor::ExtractOp::create(builder, tensor, indices)};
}

Value toIndex(const Expr &number) {
  return arith::IndexCastOp::create(number.builder(), number.builder().getIndexType(), number);
}

/// Fills the buffers of the ranks and the origins from that of the mask.
void countSteps(ImplicitLocOpBuilder &builder, Value mask, Value ranks, Value origins) {
  Value zero = Size(0).build(builder), one = Size(1).build(builder);
  Value ends[] = {memref::DimOp::create(builder, mask, 0), memref::DimOp::create(builder, mask, 1)};
  scf::buildLoopNest(builder, builder.getLoc(), {zero, zero}, ends, {one, one},
                     [&](OpBuilder &nested, Location loc, ValueRange place) {
                       ImplicitLocOpBuilder inner(loc, nested);
                       Expr counts(inner, memref::LoadOp::create(inner, mask, place));
                       Expr rank(inner, memref::LoadOp::create(inner, ranks, place));
                       Expr step(inner, arith::IndexCastOp::create(inner, rank.type(), place[0]));
                       // If this step is masked, a later one may still take the place.
                       memref::StoreOp::create(inner, select(counts, step, -1), origins,
                                               ValueRange{toIndex(rank), place[1]});
                       memref::StoreOp::create(
                           inner, select(counts, rank + 1, rank), ranks,
                           ValueRange{arith::AddIOp::create(inner, place[0], one), place[1]});
                     });
}

} // namespace

MaskedSteps::MaskedSteps(ImplicitLocOpBuilder &builder, Value mask) : builder(builder) {
  Shape shape = nn::shapeOf(mask);
  Value none = arith::ConstantIntOp::create(builder, -1, 64);
  ValueRange filled = nn::loops(builder, mask,
                                {nn::zeros(builder, {shape[0] + 1, shape[1]}, none.getType()),
                                 nn::fill(builder, shape, none)},
                                [](ImplicitLocOpBuilder &inner, ValueRange buffers) {
                                  countSteps(inner, buffers[0], buffers[1], buffers[2]);
                                });
  ranks = filled[0];
  origins = filled[1];
}

Value MaskedSteps::pack(Value x) const {
  return nn::generate(builder, nn::shapeOf(x), getElementTypeOrSelf(x),
                      [&](ImplicitLocOpBuilder &inner, ValueRange place) -> Value {
                        Expr origin = at(inner, origins, place.take_front(2));
                        Value step = toIndex(select(origin < 0, 0, origin));
                        return select(origin < 0, 0, at(inner, x, {step, place[1], place[2]}));
                      });
}

Value MaskedSteps::markPadding() const {
  Value marks = nn::map(builder, origins, builder.getF32Type(),
                        [](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
                          return (Expr(inner, x[0]) < 0).to(inner.getF32Type());
                        });
  Shape shape = nn::shapeOf(origins);
  return nn::reshape(builder, marks, {shape[0], shape[1], 1});
}

Value MaskedSteps::unpack(Value results, Value start, bool repeats, const Size &first,
                          const Size &count) const {
  Shape shape = nn::shapeOf(results);
  Value states =
      nn::concat(builder, {nn::reshape(builder, start, {1, shape[1], shape[2]}), results}, 0);
  Value after = nn::slice(builder, ranks, {first + 1, 0}, {count, shape[1]});
  Value before = repeats ? Value() : nn::slice(builder, ranks, {first, 0}, {count, shape[1]});
  return nn::generate(builder, {count, shape[1], shape[2]}, getElementTypeOrSelf(results),
                      [&](ImplicitLocOpBuilder &inner, ValueRange place) -> Value {
                        Expr rank = at(inner, after, place.take_front(2));
                        Expr state = at(inner, states, {toIndex(rank), place[1], place[2]});
                        if (repeats)
                          return state;
                        return select(rank == at(inner, before, place.take_front(2)), 0, state);
                      });
}

} // namespace stickle::simplify
