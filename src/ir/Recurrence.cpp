// For each direction:
//
//   projected = x · weightsᵀ + bias            one product for all steps
//   scf.for t, carrying h, c and the sequence:
//     gates = projected[t] + h · hiddenWeightsᵀ
//     h, c = elementwise functions of slices of the gates
//     sequence[t] = h
#include "ir/Recurrence.h"

#include "ir/Expr.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace stickle::nn {
namespace {

using Kind = Recurrence::Kind;

/// Builds the loop of one direction.
class TimeLoop {
public:
  TimeLoop(ImplicitLocOpBuilder &builder, const Recurrence &layer, Activate activate,
           unsigned direction)
      : builder(builder), layer(layer), activate(activate), direction(direction),
        element(getElementTypeOrSelf(layer.x)), batch(materialize(builder, sizeOf(layer.x, 1))),
        hidden(materialize(builder, sizeOf(layer.hiddenWeights, 2))) {}

  /// Writes this direction's part of `sequence`, unless that is null, and gives the last states.
  SmallVector<Value> build(Value &sequence) {
    Size steps = sizeOf(layer.x, 0);
    prepare();
    SmallVector<Value> carried{own(layer.initialH)};
    if (layer.initialC)
      carried.push_back(own(layer.initialC));
    size_t stateCount = carried.size();
    if (sequence)
      carried.push_back(sequence);

    Value zero = Size(0).build(builder), end = steps.build(builder), one = Size(1).build(builder);
    auto loop = scf::ForOp::create(builder, zero, end, one, carried);
    {
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPointToStart(loop.getBody());
      Size count = Size::symbol(loop.getInductionVar());
      if (layer.startsAtZero)
        isFirstStep = Expr(builder, loop.getInductionVar()) == 0;
      bool backwards = direction == 1 || layer.direction == Direction::Reverse;
      ValueRange before = loop.getRegionIterArgs();
      scf::YieldOp::create(builder, advance(backwards ? steps - 1 - count : count,
                                            before.take_front(stateCount),
                                            sequence ? before.back() : Value()));
    }
    if (sequence)
      sequence = reshape(builder, loop.getResults().back(), shapeOf(sequence));
    return llvm::map_to_vector(loop.getResults().take_front(stateCount), [&](Value state) {
      // As in ONNX Runtime, an empty sequence ends in zeros and not in its initial state.
      if (layer.lengths)
        state = whileRunning(0, state, zeros(builder, {batch, hidden}, element));
      return reshape(builder, state, {1, batch, hidden});
    });
  }

private:
  /// This direction's entry of a tensor.
  Value own(Value tensor) {
    Shape shape = shapeOf(tensor), offsets(shape.size(), 0);
    offsets[0] = direction;
    shape[0] = 1;
    Value part = layer.directions() == 1 ? tensor : slice(builder, tensor, offsets, shape);
    return reshape(builder, part, ArrayRef(shape).drop_front());
  }

  /// `count` gates from `first` on, along one axis.
  Value gates(Value tensor, unsigned axis, int64_t first, int64_t count = 1) {
    Shape shape = shapeOf(tensor), offsets(shape.size(), 0);
    offsets[axis] = hidden * first;
    shape[axis] = hidden * count;
    return slice(builder, tensor, offsets, shape);
  }

  /// Rows times the transpose of a matrix.
  Value project(Value rows, Value matrix) {
    AffineExpr m, n, k;
    bindDims(builder.getContext(), m, n, k);
    SmallVector<AffineExpr, 4> subscripts[] = {{m, k}, {n, k}, {m, n}};
    return generic(
        builder, {rows, matrix}, zeros(builder, {sizeOf(rows, 0), sizeOf(matrix, 0)}, element),
        AffineMap::inferFromExprList(subscripts, builder.getContext()),
        [](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
          return arith::AddFOp::create(inner, x[2], arith::MulFOp::create(inner, x[0], x[1]));
        });
  }

  /// The state's part in all the gates, plus `input` unless that is null.
  Value recall(Value h, Value input = {}) {
    auto whole = [&] {
      return input ? add(project(h, hiddenWeights), input) : project(h, hiddenWeights);
    };
    if (!isFirstStep)
      return whole();
    Shape shape{batch, hidden * layer.gates()};
    auto branch = scf::IfOp::create(builder, tensorType(shape, element), isFirstStep,
                                    /*withElseRegion=*/true);
    {
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPointToStart(branch.thenBlock());
      scf::YieldOp::create(builder,
                           reshape(builder, input ? input : zeros(builder, shape, element), shape));
      builder.setInsertionPointToStart(branch.elseBlock());
      scf::YieldOp::create(builder, reshape(builder, whole(), shape));
    }
    return reshape(builder, branch.getResult(0), shape);
  }

  /// `rhs` may be one row for all of `lhs`.
  template <typename Op> Value combine(Value lhs, Value rhs) {
    Shape shape = shapeOf(lhs);
    if (shape.size() == 2 && shape[0] == sizeOf(layer.x, 1))
      shape[0] = batch;
    AffineMap all = builder.getMultiDimIdentityMap(shape.size());
    return generic(builder, {lhs, rhs}, empty(builder, shape, element),
                   {all, all.getMinorSubMap(cast<ShapedType>(rhs.getType()).getRank()), all},
                   [](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
                     return Op::create(inner, x[0], x[1]);
                   });
  }
  Value add(Value lhs, Value rhs) { return combine<arith::AddFOp>(lhs, rhs); }
  Value subtract(Value lhs, Value rhs) { return combine<arith::SubFOp>(lhs, rhs); }
  Value multiply(Value lhs, Value rhs) { return combine<arith::MulFOp>(lhs, rhs); }

  Value activated(unsigned role, Value tensor) {
    return generic(builder, tensor, empty(builder, {batch, hidden}, element),
                   SmallVector<AffineMap>(2, builder.getMultiDimIdentityMap(2)),
                   [&](ImplicitLocOpBuilder &inner, ValueRange x) {
                     return activate(inner, direction, role, x[0]);
                   });
  }

  /// Whether the last gate's hidden bias is reset with its product, and so cannot be added early.
  bool resetsBias() const { return layer.kind == Kind::Gru && !layer.resetsFirst; }

  void prepare() {
    hiddenWeights = own(layer.hiddenWeights);
    Value both = own(layer.bias), hiddenBias = gates(both, 0, layer.gates(), layer.gates());
    if (resetsBias()) {
      lateBias = gates(hiddenBias, 0, 2);
      Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(element));
      hiddenBias = pad(builder, gates(hiddenBias, 0, 0, 2), Size(0), hidden, zero);
    }
    Shape x = shapeOf(layer.x);
    projected = add(project(reshape(builder, layer.x, {x[0] * x[1], x[2]}), own(layer.weights)),
                    add(gates(both, 0, 0, layer.gates()), hiddenBias));
  }

  SmallVector<Value> lstmStep(Value input, Value h, Value c) {
    Value sums = recall(h, input);
    // Gates and peepholes are both in the order input, output, forget.
    auto gate = [&](int64_t position, Value seen) {
      Value sum = gates(sums, 1, position);
      if (layer.peepholes && seen)
        sum = add(sum, multiply(seen, gates(own(layer.peepholes), 0, position)));
      return activated(seen ? 0 : 1, sum);
    };
    Value admitted = gate(0, c), candidate = gate(3, {});
    Value kept = layer.couplesGates ? subtract(c, multiply(admitted, c)) : multiply(gate(2, c), c);
    Value next = add(kept, multiply(admitted, candidate));
    Value shown = gate(1, next);
    return {multiply(shown, activated(2, next)), next};
  }

  Value gruStep(Value input, Value h) {
    Value sums = resetsBias() ? recall(h) : project(h, gates(hiddenWeights, 0, 0, 2));
    auto gate = [&](int64_t position) {
      return activated(0, add(gates(sums, 1, position), gates(input, 1, position)));
    };
    Value update = gate(0), reset = gate(1);
    Value recalled = resetsBias() ? multiply(add(gates(sums, 1, 2), lateBias), reset)
                                  : project(multiply(reset, h), gates(hiddenWeights, 0, 2));
    Value candidate = activated(1, add(recalled, gates(input, 1, 2)));
    return add(candidate, multiply(update, subtract(h, candidate)));
  }

  /// `fresh` for the sequences that have a step at `time`, and `stale` for the others.
  Value whileRunning(const Size &time, Value fresh, Value stale) {
    Value now = arith::IndexCastOp::create(builder, getElementTypeOrSelf(layer.lengths),
                                           time.build(builder));
    AffineMap all = builder.getMultiDimIdentityMap(2);
    return generic(builder, {layer.lengths, fresh, stale}, empty(builder, {batch, hidden}, element),
                   {all.getMajorSubMap(1), all, all, all},
                   [&](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
                     return select(Expr(inner, now) < Expr(inner, x[0]), {inner, x[1]},
                                   {inner, x[2]});
                   });
  }

  SmallVector<Value> advance(const Size &time, ValueRange carried, Value sequence) {
    auto states = llvm::map_to_vector(
        carried, [&](Value state) { return reshape(builder, state, {batch, hidden}); });
    Value input = slice(builder, projected, {time * batch, 0}, {batch, hidden * layer.gates()});
    SmallVector<Value> next;
    if (layer.kind == Kind::Lstm)
      next = lstmStep(input, states[0], states[1]);
    else if (layer.kind == Kind::Gru)
      next = {gruStep(input, states[0])};
    else
      next = {activated(0, recall(states[0], input))};

    Value output = next[0];
    if (layer.lengths) {
      output = whileRunning(time, output, zeros(builder, {batch, hidden}, element));
      for (auto [fresh, stale] : llvm::zip_equal(next, states))
        fresh = whileRunning(time, fresh, stale);
    }
    if (sequence)
      next.push_back(insertSlice(builder, reshape(builder, output, {1, 1, batch, hidden}), sequence,
                                 {time, direction, 0, 0}));
    return next;
  }

  ImplicitLocOpBuilder &builder;
  const Recurrence &layer;
  Activate activate;
  unsigned direction;
  Type element;
  /// Materialized, so that the loop is seen to keep its tensors' sizes.
  Size batch, hidden;
  Value projected, hiddenWeights, lateBias, isFirstStep;
};

} // namespace

SmallVector<Value> buildTimeLoop(ImplicitLocOpBuilder &builder, const Recurrence &layer,
                                 Activate activate, bool keepsSequence) {
  Shape x = shapeOf(layer.x);
  Value sequence;
  if (keepsSequence)
    sequence = empty(builder, {x[0], layer.directions(), x[1], sizeOf(layer.hiddenWeights, 2)},
                     getElementTypeOrSelf(layer.x));
  SmallVector<Value> results = TimeLoop(builder, layer, activate, 0).build(sequence);
  if (layer.directions() == 2)
    for (auto [state, other] :
         llvm::zip_equal(results, TimeLoop(builder, layer, activate, 1).build(sequence)))
      state = tensor::ConcatOp::create(builder, 0, {state, other});
  results.insert(results.begin(), sequence);
  return results;
}

} // namespace stickle::nn
