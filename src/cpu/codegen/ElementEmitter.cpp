// Elements of views, pads and elementwise ops. ReducedElements.cpp has those of reductions.
#include "cpu/codegen/ElementEmitter.h"

#include "cpu/codegen/Memory.h"
#include "dialect/nn/Ops.h"
#include "ir/Elements.h"
#include "ir/Generics.h"
#include "ir/RareCase.h"

#include "llvm/Support/SaveAndRestore.h"

namespace stickle::cpu {

ElementEmitter ElementEmitter::across(VectorContext newLanes) const {
  ElementEmitter inner = *this;
  inner.lanes = std::move(newLanes);
  return inner;
}

void ElementEmitter::unrollRows(Value counter, int64_t rows,
                                function_ref<void(ElementEmitter &, const Size &)> body) const {
  ElementEmitter inner = *this;
  UnrolledRows block{counter, rows};
  inner.unrolled = &block;
  for (; block.current < rows; ++block.current)
    body(inner, Size::symbol(counter) + block.current);
}

void ElementEmitter::unrollPhases(int64_t count,
                                  function_ref<void(ElementEmitter &, int64_t)> body) const {
  ElementEmitter inner = *this;
  SmallVector<HeldStore, 4> held;
  inner.heldStores = &held;
  for (int64_t phase : llvm::seq(count))
    body(inner, phase);

  const HeldStore &first = held.front();
  bool areNeighbours = std::ssize(held) == count && lanes.strideOf(first.position) == Size(count) &&
                       llvm::all_of(llvm::seq(count), [&](int64_t phase) {
                         return held[phase].position == first.position + phase;
                       });
  if (areNeighbours)
    return lanes.storeInterleaved(builder,
                                  llvm::map_to_vector(held, std::mem_fn(&HeldStore::value)),
                                  kernel.addressOf(first.tensor, first.position));
  for (const auto &[value, tensor, position] : held)
    lanes.store(builder, value, kernel.addressOf(tensor, position));
}

void ElementEmitter::defineSum(DestinationStyleOpInterface op, Value sum, ArrayRef<Size> indices) {
  Value initial = lanes.broadcast(builder, at(op.getDpsInits().front(), indices));
  if (!getElementTypeOrSelf(sum).isFloat())
    sum = builder.createOrFold<arith::AddIOp>(sum, initial);
  else if (!matchPattern(initial, m_AnyZeroFloat()))
    sum = arith::AddFOp::create(builder, initial, sum);
  define(op->getResult(0), sum);
}

std::pair<Value, Shape> ElementEmitter::lookThroughViews(Value tensor,
                                                         ArrayRef<Size> position) const {
  Shape indices(position);
  while (kernel.inlined.contains(tensor.getDefiningOp())) {
    Operation *op = tensor.getDefiningOp();
    std::optional<Shape> inSource = nn::indicesInSource(op, indices);
    if (!inSource)
      break;
    indices = std::move(*inSource);
    tensor = op->getOperand(0);
  }
  return {tensor, indices};
}

std::optional<Address> ElementEmitter::addressOf(Value tensor, ArrayRef<Size> position) {
  auto [source, indices] = lookThroughViews(tensor, position);
  Operation *producer = source.getDefiningOp();
  if (kernel.inlined.contains(producer) ||
      isa_and_present<linalg::FillOp, tensor::EmptyOp>(producer))
    return std::nullopt;
  return kernel.addressOf(source, kernel.positionOf(source, indices));
}

Value ElementEmitter::at(Value view, ArrayRef<Size> position) {
  auto [tensor, indices] = lookThroughViews(view, position);
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return compute(fill, indices).front();
  if (tensor.getDefiningOp<tensor::EmptyOp>())
    return zeroOf(builder, getElementTypeOrSelf(tensor));
  if (SplatElementsAttr splat; matchPattern(tensor, m_Constant(&splat)))
    return arith::ConstantOp::create(builder, cast<TypedAttr>(splat.getSplatValue<Attribute>()));

  for (const Known &earlier : known[tensor])
    if (earlier.indices == indices)
      return earlier.value;
  Value value = kernel.inlined.contains(tensor.getDefiningOp())
                    ? compute(tensor.getDefiningOp(), indices).front()
                    : load(tensor, indices);
  known[tensor].push_back({indices, value});
  return value;
}

Values ElementEmitter::compute(Operation *op, ArrayRef<Size> indices) {
  if (Value value = defined.lookup(op->getResult(0)))
    return {value};
  if (auto fill = dyn_cast<linalg::FillOp>(op)) {
    // A copy, so that the op that uses it sees a constant.
    Value scalar = fill.value();
    return {matchPattern(scalar, m_Constant())
                ? builder.clone(*scalar.getDefiningOp())->getResult(0)
                : scalar};
  }
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return {padded(pad, indices)};
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return {at(slice.getSource(), nn::sliceIndices(slice, indices))};
  auto generic = cast<linalg::GenericOp>(op);
  Shape loops = nn::loopsAt(generic, indices);
  if (nn::isReduction(generic))
    return reduce(generic, loops);
  return yielded(generic, loops, {});
}

Value ElementEmitter::load(Value tensor, ArrayRef<Size> indices) {
  Size position = kernel.positionOf(tensor, indices);
  if (trace)
    trace->loads.push_back({tensor, position, reductionCounter, indirect});
  if (heldStores)
    return lanes.loadSharingIndices(builder, kernel.addressOf(tensor, position));
  if (!unrolled || indirect || position.strideAlong(unrolled->counter) != Size(1) ||
      !lanes.canLoadTransposed(position, unrolled->count))
    return lanes.load(builder, kernel.addressOf(tensor, position));

  Size first = position - unrolled->current;
  auto *block = llvm::find_if(unrolled->loaded, [&](const UnrolledRows::Loaded &earlier) {
    return earlier.tensor == tensor && earlier.position == first;
  });
  if (block == unrolled->loaded.end())
    block = &unrolled->loaded.emplace_back(UnrolledRows::Loaded{
        tensor, first,
        lanes.loadTransposed(builder, kernel.addressOf(tensor, first), unrolled->count)});
  return block->rows[unrolled->current];
}

void ElementEmitter::store(Value value, Value tensor, ArrayRef<Size> indices) {
  Size position = kernel.positionOf(tensor, indices);
  if (trace)
    trace->indices.push_back(position);
  if (heldStores)
    return heldStores->push_back({value, tensor, position});
  lanes.store(builder, value, kernel.addressOf(tensor, position));
}

Value ElementEmitter::number(const Size &index) {
  if (trace)
    trace->indices.push_back(index);
  return lanes.build(builder, index);
}

Values ElementEmitter::yielded(linalg::GenericOp op, ArrayRef<Size> loops,
                               ValueRange accumulators) {
  Iteration iteration{op, loops};
  for (auto [argument, accumulator] : llvm::zip(op.getRegionOutputArgs(), accumulators))
    iteration.values[argument] = accumulator;
  return llvm::map_to_vector(op.getBody()->getTerminator()->getOperands(),
                             [&](Value result) { return valueIn(iteration, result); });
}

Value ElementEmitter::valueIn(Iteration &iteration, Value value) {
  if (Value earlier = iteration.values.lookup(value))
    return earlier;
  Operation *op = value.getDefiningOp();
  if (value.getParentBlock() != iteration.op.getBody() && !matchPattern(value, m_Constant()))
    return value;

  Value result;
  if (!op) {
    OpOperand *operand = iteration.op.getMatchingOpOperand(cast<BlockArgument>(value));
    AffineMap map = iteration.op.getMatchingIndexingMap(operand);
    result = isa<TensorType>(operand->get().getType())
                 ? at(operand->get(), nn::evaluate(map, iteration.loops))
                 : operand->get();
  } else if (auto index = dyn_cast<linalg::IndexOp>(op)) {
    result = number(iteration.loops[index.getDim()]);
  } else if (isa<tensor::DimOp>(op)) {
    result = Size::of(value).build(builder);
  } else if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
    result = gather(iteration, extract);
  } else if (auto choice = dyn_cast<arith::SelectOp>(op); choice && op->hasAttr(kRareAttr)) {
    result = selectRare(iteration, choice);
  } else {
    if (trace && op->getNumOperands() + op->getNumRegions() > 0 &&
        !op->hasTrait<OpTrait::Vectorizable>())
      trace->vectorizable = false;
    auto operands = llvm::map_to_vector(op->getOperands(),
                                        [&](Value operand) { return valueIn(iteration, operand); });
    Operation *copy = lanes.apply(builder, *op, operands);
    if (copy->getNumRegions() > 0)
      resolveRegions(iteration, copy);
    for (auto [original, copied] : llvm::zip_equal(op->getResults(), copy->getResults()))
      iteration.values[original] = copied;
    return iteration.values[value];
  }
  return iteration.values[value] = result;
}

Size ElementEmitter::indexIn(Iteration &iteration, Value index) {
  return Size::of(index).substitute([&](Value symbol) {
    if (symbol.getParentBlock() != iteration.op.getBody())
      return Size::symbol(symbol);
    if (auto loop = symbol.getDefiningOp<linalg::IndexOp>())
      return iteration.loops[loop.getDim()];
    if (!iteration.namedIndices.contains(symbol)) {
      Size name = lanes.name(builder, valueIn(iteration, symbol));
      iteration.namedIndices[symbol] = name;
    }
    return iteration.namedIndices[symbol];
  });
}

Value ElementEmitter::gather(Iteration &iteration, tensor::ExtractOp op) {
  Shape indices;
  for (auto [axis, value] : llvm::enumerate(op.getIndices())) {
    if (auto usual = indexAwayFromBorder(iteration, value, nn::sizeOf(op.getTensor(), axis))) {
      indices.push_back(*usual);
      continue;
    }
    Size index = indexIn(iteration, value), written = Size::of(value);
    // An index that comes from data may be anything, also in a lane that is not in use.
    if (llvm::any_of(llvm::make_first_range(iteration.namedIndices),
                     [&](Value symbol) { return written.dependsOn(symbol); }))
      index = Size::max(Size::min(index, nn::sizeOf(op.getTensor(), axis) - 1), 0);
    indices.push_back(index);
  }
  llvm::SaveAndRestore gathering(indirect, true);
  return at(op.getTensor(), indices);
}

Value ElementEmitter::selectRare(Iteration &iteration, arith::SelectOp op) {
  auto inLanes = [&](Value value) { return Expr(builder, lanes.broadcast(builder, value)); };
  Expr usual = inLanes(valueIn(iteration, op.getFalseValue()));
  Expr isRare = inLanes(valueIn(iteration, op.getCondition()));
  if (Value mask = lanes.activeMask())
    isRare = isRare & inLanes(mask);
  return withRareCase(usual, isRare, [&] {
    // What the branch computes is not there after it.
    ElementEmitter nested = *this;
    nested.unrolled = nullptr;
    Iteration inner = iteration;
    return inLanes(nested.valueIn(inner, op.getTrueValue()));
  });
}

void ElementEmitter::resolveRegions(Iteration &iteration, Operation *copy) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(copy);
  copy->walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      if (op != copy && !isa<TensorType>(use.get().getType()) &&
          !copy->isAncestor(use.get().getParentRegion()->getParentOp()))
        use.set(valueIn(iteration, use.get()));
  });
  copy->walk([&](Operation *op) {
    if (!isa<linalg::IndexOp, tensor::ExtractOp>(op))
      return;
    builder.setInsertionPoint(op);
    ElementEmitter nested = *this;
    nested.indirect = true;
    Value value;
    if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      value =
          nested.at(extract.getTensor(), llvm::map_to_vector(extract.getIndices(), Size::symbol));
    else
      value = number(iteration.loops[cast<linalg::IndexOp>(op).getDim()]);
    op->getResult(0).replaceAllUsesWith(value);
    op->erase();
  });
}

} // namespace stickle::cpu
