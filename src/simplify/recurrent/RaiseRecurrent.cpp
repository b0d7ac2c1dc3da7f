//   scf.for t, carrying h, c and a stack:                scf.for t: the checks of the body, if any
//     gates = x[t] · W + h · R + b                  →    nn.recurrent lstm x, W, R, b
//     h, c = ..., kept where mask[t] is false
//     stack[t] = h
//
// LoopedLayer.cpp knows the equations, and MaskedSteps.h says what becomes of a mask.
#include "simplify/Passes.h"

#include "ir/Checks.h"
#include "ir/Constants.h"
#include "ir/Expr.h"
#include "ir/Tensors.h"
#include "ir/Views.h"
#include "simplify/recurrent/LoopedLayer.h"
#include "simplify/recurrent/MaskedSteps.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

namespace stickle::simplify {
namespace {

using nn::Shape;
using nn::Size;

/// Added to a gate, this leaves its sigmoid exactly 0 or 1, and is well within DLFLOAT16's range.
constexpr float kSaturating = 1 << 20;

/// Whether the loop counts from zero in ones, and carries only tensors that keep their sizes.
bool isPlainLoop(scf::ForOp loop) {
  auto keepsSizes = [&](BlockArgument state) {
    return isa<RankedTensorType>(state.getType()) &&
           shapeInLoop(loop, state) ==
               shapeInLoop(loop, loop.getTiedLoopYieldedValue(state)->get());
  };
  return loop.getInductionVar().getType().isIndex() && isZeroInteger(loop.getLowerBound()) &&
         isOneInteger(loop.getStep()) &&
         getConstantIntValue(loop.getUpperBound()).value_or(1) > 0 &&
         llvm::all_of(loop.getRegionIterArgs(), keepsSizes);
}

/// The body's checks and what they need, in order. Nothing if they need the contents of a tensor
/// of the loop, or if it has any other effect.
std::optional<SmallVector<Operation *>> findChecks(scf::ForOp loop) {
  SmallVector<Operation *> kept;
  DenseSet<Value> needed;
  auto isNeeded = [&](Value value) { return needed.contains(value); };
  auto isOwnTensor = [&](Value value) {
    return isa<ShapedType>(value.getType()) && !loop.isDefinedOutsideOfLoop(value);
  };
  for (Operation &op : llvm::reverse(loop.getBody()->without_terminator())) {
    if (!isa<nn::CheckOp>(op) && !isMemoryEffectFree(&op))
      return std::nullopt;
    if (!isa<nn::CheckOp>(op) && llvm::none_of(op.getResults(), isNeeded))
      continue;
    bool asksSize = isa<tensor::DimOp>(op) && isa<BlockArgument>(op.getOperand(0));
    if (op.getNumRegions() > 0 || (!asksSize && llvm::any_of(op.getOperands(), isOwnTensor)))
      return std::nullopt;
    needed.insert_range(op.getOperands());
    kept.push_back(&op);
  }
  std::ranges::reverse(kept);
  return kept;
}

/// A result of the loop that holds the hidden state, of the last step or of all.
struct Output {
  Value result;
  bool isStack;
  /// The state that it repeats in a masked step. If there is none, it has zeros.
  BlockArgument repeated;
};

class Raiser {
public:
  Raiser(scf::ForOp loop, const Size &batch, const Size &hidden)
      : loop(loop), reader(loop, batch, hidden), builder(loop.getLoc(), loop),
        steps(reader.step.size), batch(batch), hidden(hidden) {}

  bool match(BlockArgument h) {
    std::optional<LoopedLayer> matched = matchLayer(reader, loop, h);
    if (!matched)
      return false;
    layer = *matched;
    bool isMasked = reader.mask.has_value();
    if (isMasked && (!isHeld(layer.h) || (layer.c && !isHeld(layer.c))))
      return false;
    for (auto [state, result] : llvm::zip_equal(loop.getRegionIterArgs(), loop.getResults()))
      if (state != layer.c && !result.use_empty() && !matchOutput(state, result))
        return false;
    // A mask that only an output reads does not hold the states.
    return isMasked == reader.mask.has_value();
  }

  void replace(ArrayRef<Operation *> checks) {
    keepChecks(checks);
    reader.locations.remove(loop.getLoc());
    SmallVector<Location> locations{loop.getLoc()};
    llvm::append_range(locations, reader.locations);
    builder.setLoc(builder.getFusedLoc(locations));

    if (reader.mask)
      masked.emplace(builder, reader.gather(builder, *reader.mask, {reader.step, reader.row}));
    nn::RecurrentOp whole = buildLayer();
    for (const Output &output : outputs)
      replaceOutput(output, whole);
    if (layer.c)
      replaceValue(loop.getTiedLoopResult(layer.c), whole.getResult(2), shapeInLoop(loop, layer.c));
    loop.erase();
  }

private:
  /// Whether a masked step leaves `state` as it is.
  bool isHeld(BlockArgument state) {
    std::optional<Formula> before = formulaBefore(reader, state);
    return before && formulaAfter(reader, state, /*isUnmasked=*/false) == before;
  }

  /// What each step writes to its own row of `stack`, if that is all that the body does with it.
  Value findStackedRow(BlockArgument stack) {
    auto insert = skipReshapes(loop.getTiedLoopYieldedValue(stack)->get())
                      .getDefiningOp<tensor::InsertSliceOp>();
    if (!insert || skipReshapes(insert.getDest()) != stack || !insert.hasUnitStride())
      return nullptr;
    Shape shape = shapeInLoop(loop, insert.getDest()), offsets(shape.size(), 0);
    if (shape.empty() || Size::max(shape[0], 0) != steps)
      return nullptr;
    shape[0] = 1;
    offsets[0] = Size::symbol(loop.getInductionVar());
    bool fillsRow = nn::toShape(insert.getMixedOffsets()) == offsets &&
                    nn::toShape(insert.getMixedSizes()) == shape;
    return fillsRow ? insert.getSource() : Value();
  }

  bool matchOutput(BlockArgument state, Value result) {
    Value row = findStackedRow(state);
    Value value = row ? row : loop.getTiedLoopYieldedValue(state)->get();
    if (reader.read(value) != layer.nextH)
      return false;
    Output output{result, bool(row), reader.mask ? BlockArgument() : layer.h};
    if (std::optional<Formula> held = reader.read(value, /*isUnmasked=*/false);
        reader.mask && held != Formula(0)) {
      // Keras carries its output apart from the hidden state, from a start of its own.
      auto states = loop.getRegionIterArgs();
      const BlockArgument *repeated = llvm::find_if(states, [&](BlockArgument each) {
        return formulaBefore(reader, each) == held && isHeld(each) &&
               formulaAfter(reader, each) == layer.nextH;
      });
      if (repeated == states.end())
        return false;
      output.repeated = *repeated;
    }
    outputs.push_back(output);
    // A loop of no steps would leave a copy of another state at its own start.
    return row || output.repeated == state || steps.constant();
  }

  void keepChecks(ArrayRef<Operation *> checks) {
    if (checks.empty())
      return;
    auto copy =
        scf::ForOp::create(builder, loop.getLowerBound(), loop.getUpperBound(), loop.getStep());
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), copy.getInductionVar());
    mapping.map(loop.getRegionIterArgs(), loop.getInitArgs());
    OpBuilder inner(copy.getBody()->getTerminator());
    for (Operation *op : checks)
      inner.clone(*op, mapping);
  }

  Value startOf(BlockArgument state) {
    Value start = loop.getTiedLoopInit(state)->get();
    nn::checkSizes(builder, nn::product(nn::shapeOf(start)), arith::CmpIPredicate::eq,
                   batch * hidden, "an initial state has {} elements, but the layer has {}");
    return nn::reshaped(builder, start, {1, batch, hidden});
  }

  Value filled(ArrayRef<Size> shape, double number) {
    return nn::fill(builder, shape,
                    arith::ConstantOp::create(builder, builder.getF32FloatAttr(number)));
  }

  Value gatherScaled(const Read &read, ArrayRef<Axis> axes, double scale) {
    Value tensor = reader.gather(builder, read, axes);
    if (scale == 1)
      return tensor;
    return nn::map(builder, tensor, builder.getF32Type(),
                   [&](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
                     return nn::Expr(inner, x[0]) * scale;
                   });
  }

  Value buildBias(const Formula &bias) {
    SmallVector<Value> terms;
    for (const auto &[product, scale] : bias.terms)
      terms.push_back(product.empty()
                          ? filled(hidden, scale)
                          : gatherScaled(reader[product.front()].reads[0], reader.unit, scale));
    if (terms.size() <= 1)
      return terms.empty() ? filled(hidden, 0) : terms.front();
    return nn::map(builder, terms, builder.getF32Type(),
                   [](ImplicitLocOpBuilder &inner, ValueRange x) {
                     Value sum = x[0];
                     for (Value term : x.drop_front().drop_back())
                       sum = arith::AddFOp::create(inner, sum, term);
                     return sum;
                   });
  }

  /// The parts one after the other, for one direction.
  Value join(ValueRange parts) {
    Value joined = nn::concat(builder, parts, 0);
    Shape shape = nn::shapeOf(joined);
    shape.insert(shape.begin(), 1);
    return nn::reshape(builder, joined, shape);
  }

  nn::RecurrentOp buildLayer() {
    Axis features = reader.term(layer.features);
    Value x = reader.gather(builder, layer.x, {reader.step, reader.row, features});
    SmallVector<Value> weights, hiddenWeights, biases, hiddenBiases;
    for (const auto &[ofInput, ofState] : layer.gates) {
      weights.push_back(gatherScaled(ofInput.weights, {reader.unit, features}, ofInput.scale));
      hiddenWeights.push_back(
          gatherScaled(ofState.weights, {reader.unit, reader.term(hidden)}, ofState.scale));
      biases.push_back(buildBias(ofInput.bias));
      hiddenBiases.push_back(buildBias(ofState.bias));
    }
    biases.append(hiddenBiases);

    if (masked)
      x = masked->pack(x);
    // Only the last step gives a cell state. So one more feature, which is 1 after a sequence's
    // end, shuts the input gate there and holds the forget gate open.
    if (masked && layer.c && !loop.getTiedLoopResult(layer.c).use_empty()) {
      x = nn::concat(builder, {x, masked->markPadding()}, 2);
      for (auto [gate, weight] :
           llvm::zip_equal(weights, std::array{-kSaturating, 0.0F, kSaturating, 0.0F}))
        gate = nn::concat(builder, {gate, filled({hidden, 1}, weight)}, 1);
    }

    SmallVector<Value> results{nn::empty(builder, {steps, 1, batch, hidden}, builder.getF32Type())};
    results.append(layer.c ? 2 : 1, nn::empty(builder, {1, batch, hidden}, builder.getF32Type()));
    Value operands[] = {join(weights), join(hiddenWeights), join(biases), startOf(layer.h),
                        layer.c ? startOf(layer.c) : Value()};
    return nn::RecurrentOp::create(builder, ValueRange(results).getTypes(), layer.cell,
                                   nn::Direction::Forward, x, operands[0], operands[1], operands[2],
                                   operands[3], operands[4], /*lengths=*/Value(), results);
  }

  void replaceValue(Value old, Value tensor, ArrayRef<Size> shape) {
    if (!old.use_empty())
      old.replaceAllUsesWith(
          nn::castTo(builder, nn::reshape(builder, tensor, shape), old.getType()));
  }

  void replaceOutput(const Output &output, nn::RecurrentOp whole) {
    auto build = [&](bool allSteps) -> Value {
      if (!masked)
        return whole.getResult(allSteps ? 0 : 1);
      return masked->unpack(nn::reshape(builder, whole.getResult(0), {steps, batch, hidden}),
                            startOf(output.repeated ? output.repeated : layer.h),
                            bool(output.repeated), allSteps ? 0 : steps - 1, allSteps ? steps : 1);
    };
    Shape shape =
        shapeInLoop(loop, loop.getRegionIterArg(cast<OpResult>(output.result).getResultNumber()));
    // Keras stacks all steps even where it wants only the last.
    if (output.isStack) {
      Shape offsets(shape.size(), 0), row = shape;
      offsets[0] = steps - 1;
      row[0] = 1;
      for (Operation *user : llvm::to_vector(output.result.getUsers()))
        if (auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
            slice && steps.constant() && nn::toShape(slice.getMixedOffsets()) == offsets &&
            nn::toShape(slice.getMixedSizes()) == row && slice.hasUnitStride()) {
          replaceValue(slice, build(/*allSteps=*/false), row);
          slice.erase();
        }
    }
    if (!output.result.use_empty())
      replaceValue(output.result, build(output.isStack), shape);
  }

  scf::ForOp loop;
  StepReader reader;
  ImplicitLocOpBuilder builder;
  Size steps, batch, hidden;
  LoopedLayer layer;
  SmallVector<Output> outputs;
  std::optional<MaskedSteps> masked;
};

/// A body may split or transpose its weights, in ways that need not be read if they come before it.
void hoistConstants(scf::ForOp loop) {
  nn::ConstantAnalysis constants;
  moveLoopInvariantCode(
      &loop.getRegion(), [&](Value value, Region *) { return loop.isDefinedOutsideOfLoop(value); },
      // The zeros that a product starts from belong to it, should the loop stay.
      [&](Operation *op, Region *) {
        return op->getNumResults() > 0 && !isa<linalg::FillOp>(op) &&
               constants.isConstant(op->getResult(0));
      },
      [&](Operation *op, Region *) { op->moveBefore(loop); });
}

bool raiseLoop(scf::ForOp loop) {
  if (!isPlainLoop(loop))
    return false;
  hoistConstants(loop);
  std::optional<SmallVector<Operation *>> checks = findChecks(loop);
  if (!checks)
    return false;
  for (BlockArgument h : loop.getRegionIterArgs()) {
    Shape shape = shapeInLoop(loop, skipReshapes(loop.getTiedLoopYieldedValue(h)->get()));
    if (shape.empty() || !shape.back().constant() || !isKnownBefore(loop, nn::product(shape)))
      continue;
    Raiser raiser(loop, nn::product(ArrayRef(shape).drop_back()), shape.back());
    if (raiser.match(h)) {
      raiser.replace(*checks);
      return true;
    }
  }
  return false;
}

} // namespace

LogicalResult raiseRecurrent(ModuleOp module) {
  // Raising a loop erases ops after it, which a walk would not survive.
  SmallVector<scf::ForOp> loops;
  module.walk([&](scf::ForOp loop) { loops.push_back(loop); });
  return llvm::count_if(loops, raiseLoop) > 0 ? cleanUp(module) : success();
}

} // namespace stickle::simplify
