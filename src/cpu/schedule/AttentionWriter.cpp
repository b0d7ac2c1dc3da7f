#include "cpu/schedule/AttentionWriter.h"

#include "cpu/codegen/Memory.h"
#include "cpu/fuse/AccessAnalysis.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

namespace stickle::cpu {

Span Span::within(ImplicitLocOpBuilder &builder, const Span &outer) const {
  Size first = materialize(builder, Size::min(Size::max(begin, outer.begin), outer.end));
  return {first, materialize(builder, Size::max(Size::min(end, outer.end), first))};
}

AttentionWriter::AttentionWriter(Kernel &kernel, nn::AttentionOp op)
    : kernel(kernel), builder(kernel.builder), op(op), number(op.getType().getElementType()),
      lanes(kernel.lanes() * 32 / number.getIntOrFloatBitWidth()),
      vector(VectorType::get(lanes, number)), batches(nn::sizeOf(op.getQueries(), 0)),
      keyHeads(nn::sizeOf(op.getKeys(), 1)),
      groupSize(nn::sizeOf(op.getQueries(), 1).floorDiv(keyHeads)),
      queryCount(nn::sizeOf(op.getQueries(), 2)), keyCount(nn::sizeOf(op.getKeys(), 2)),
      depth(nn::sizeOf(op.getKeys(), 3)), features(nn::sizeOf(op.getValues(), 3)),
      rowStride(depth.roundUp(lanes)) {}

Expr AttentionWriter::read(Value tensor, ArrayRef<Size> indices, const VectorContext &along) {
  Value stored = ElementEmitter(kernel).across(along).at(tensor, indices);
  Expr numbers = Expr(builder, along.broadcast(builder, stored)).to(number);
  return along.activeMask() ? select(Expr(builder, along.activeMask()), numbers, 0) : numbers;
}

Expr AttentionWriter::readRepeated(Value tensor, ArrayRef<Size> indices,
                                   const VectorContext &along) {
  Shape place(indices);
  for (auto [index, size] : llvm::zip_equal(place, nn::shapeOf(tensor)))
    index = size == 1 ? 0 : index;
  return {builder, ElementEmitter(kernel).across(along).at(tensor, place)};
}

void AttentionWriter::copyRow(Value heads, const Size &batch, const Size &head,
                              const Size &position, Value row) {
  buildVectorLoop(builder, 0, depth, lanes, {}, [&](const VectorContext &along, ValueRange) {
    store(builder, read(heads, {batch, head, position, along.index()}, along),
          at(row, along.index()));
    return Values();
  });
}

Value AttentionWriter::at(Value scratch, const Size &offset) {
  return advance(builder, scratch, number, offset);
}

Expr AttentionWriter::loadNumber(Value scratch, const Size &offset) {
  return {builder, load(builder, at(scratch, offset), number)};
}

Expr AttentionWriter::loadVector(Value scratch, const Size &offset) {
  return {builder, load(builder, at(scratch, offset), vector)};
}

Expr AttentionWriter::constant(double value, Type type) {
  return Expr(builder, zeroOf(builder, type ? type : number)).like(value);
}

Expr AttentionWriter::spread(const Expr &scalar, Type type) {
  if (type == scalar.type())
    return scalar;
  return {builder, vector::BroadcastOp::create(builder, type ? type : Type(vector), Value(scalar))};
}

Expr AttentionWriter::reduceLanes(Expr all,
                                  function_ref<Expr(const Expr &, const Expr &)> combine) {
  for (int64_t half = lanes / 2; half > 0; half /= 2) {
    auto part = [&](int64_t first) {
      return Expr(builder, vector::ShuffleOp::create(
                               builder, all, all, llvm::to_vector(llvm::seq(first, first + half))));
    };
    Expr low = part(0);
    all = combine(low, part(half));
  }
  return {builder, vector::ExtractOp::create(builder, Value(all), 0)};
}

Span AttentionWriter::spanOf(const Size &batch, const Size &position) {
  auto bound = [&](Value table, const Size &otherwise) {
    return table ? Size::symbol(readRepeated(table, {batch, position}).to(builder.getIndexType()))
                 : otherwise;
  };
  return Span{bound(op.getBegins(), 0), bound(op.getEnds(), keyCount)}.within(builder,
                                                                              {0, keyCount});
}

Softmax AttentionWriter::startSoftmax(const Size &head) {
  if (op.getSinks())
    return {read(op.getSinks(), head), constant(1)};
  return {constant(-HUGE_VAL), constant(0)};
}

Expr AttentionWriter::score(Value row, const Query &query, const Span &keys) {
  auto termsAt = [&](const Size &key, const VectorContext &along) {
    return llvm::map_to_vector(op.getTerms(), [&](Value term) -> Value {
      return readRepeated(term, {query.batch, query.head, query.position, key}, along);
    });
  };
  auto ownTerms = [&](const VectorContext &along) {
    return termsAt(keys.begin + along.index(), along);
  };
  if (!op.getFlat())
    return applyBody(row, keys.length(), ownTerms);

  Span inside = keys.within(builder, spanOf(query.batch, query.position));
  Expr isFlat = readRepeated(op.getFlat(), {query.batch, query.position});
  isFlat = isFlat & (exprOf(builder, inside.length() - Size::max(keys.length(), 1)) == 0);
  auto branch = scf::IfOp::create(builder, number, isFlat, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  Values shared = termsAt(keys.begin, {});
  scf::YieldOp::create(
      builder, Value(applyBody(row, keys.length(), [&](const VectorContext &) { return shared; })));
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, Value(applyBody(row, keys.length(), ownTerms)));
  return {builder, branch.getResult(0)};
}

Expr AttentionWriter::applyBody(Value row, const Size &count,
                                function_ref<Values(const VectorContext &)> terms) {
  auto step = [&](const VectorContext &along, ValueRange greatest) {
    Values arguments{loadVector(row, along.index())};
    llvm::append_range(arguments, terms(along));
    IRMapping copies;
    copies.map(op.getBody()->getArguments(), arguments);
    auto copyOf = [&](Value value) { return copies.lookupOrDefault(value); };
    for (Operation &part : op.getBody()->without_terminator())
      copies.map(part.getResults(),
                 along.apply(builder, part, llvm::map_to_vector(part.getOperands(), copyOf))
                     ->getResults());

    Expr scores(builder,
                along.broadcast(builder, copyOf(op.getBody()->getTerminator()->getOperand(0))));
    if (Value mask = along.activeMask())
      scores = select(Expr(builder, mask), scores, -HUGE_VAL);
    store(builder, scores, at(row, along.index()));
    // This passes over a NaN, which still reaches the whole row through the total.
    return Values{atLeast(Expr(builder, greatest[0]), scores)};
  };
  Value start = constant(-HUGE_VAL, vector);
  return reduceLanes({builder, buildVectorLoop(builder, 0, count, lanes, start, step)[0]},
                     nn::atLeast);
}

Expr AttentionWriter::power(const Expr &scores, const Expr &greatest) {
  // While every score is -inf, each power is zero.
  Expr shifted = scores - spread(select(greatest == -HUGE_VAL, 0, greatest), scores.type());
  return {builder, math::ExpOp::create(builder, shifted, arith::FastMathFlags::afn)};
}

Expr AttentionWriter::exponentiate(Value row, const Size &count, const Expr &greatest) {
  Values total = buildLoop(builder, 0, count, lanes, zeroOf(builder, vector),
                           [&](Value first, ValueRange sum) {
                             Expr powers = power(loadVector(row, Size::symbol(first)), greatest);
                             store(builder, powers, at(row, Size::symbol(first)));
                             return Values{Expr(builder, sum[0]) + powers};
                           });
  return reduceLanes({builder, total[0]}, std::plus());
}

void AttentionWriter::normalize(Value row, const Size &count, const Expr &total) {
  Expr factor = spread(share(constant(1), total));
  buildLoop(builder, 0, count, lanes, [&](Value first) {
    Expr weights = loadVector(row, Size::symbol(first)) * factor;
    if (op.getZeroed() == nn::Zeroed::NanRows)
      weights = select(isNan(weights), 0, weights);
    store(builder, weights, at(row, Size::symbol(first)));
  });
}

Expr AttentionWriter::rescale(const Softmax &part, const Expr &greatest) {
  return part.total * power(part.greatest, greatest);
}

Expr AttentionWriter::share(const Expr &amount, const Expr &total) {
  Expr hasWeights = op.getZeroed() == nn::Zeroed::NanRows ? total > 0 : total != 0;
  return select(hasWeights, amount / total, 0);
}

void AttentionWriter::finish(const FusedGroup &group, const Query &query, const Expr &total,
                             function_ref<Expr(const VectorContext &)> mixed) {
  bool isVectorizable = AccessAnalysis(group, kernel.inlined, kernel.library).isVectorizable();
  int64_t width = isVectorizable ? chooseWidth(features, lanes, kernel.tuning().tileVectors) : 1;
  buildVectorMap(builder, 0, features, width, [&](const VectorContext &along) {
    Expr sum = mixed(along);
    if (op.getZeroed() == nn::Zeroed::None) {
      Expr isHidden = total == 0;
      sum = select(isHidden & (exprOf(builder, keyCount) > 0), double(NAN), sum);
    }
    ElementEmitter elements = ElementEmitter(kernel).across(along);
    group.writeFromSum(elements, sum, {query.batch, query.position, query.head, along.index()});
  });
}

} // namespace stickle::cpu
