// LSTM and GRU layers.
#include "ir/Checks.h"
#include "ir/Tensors.h"
#include "nnpa/offload/Costs.h"
#include "nnpa/offload/OffloadMatch.h"

namespace stickle::nnpa {
namespace {

using namespace zhigh;

/// Where ONNX keeps each of zDNN's gates: i, o, f, c become f, i, c, o.
constexpr int kLstmOrder[] = {2, 0, 3, 1}, kGruOrder[] = {0, 1, 2};

/// The state that each direction computed last.
Value lastOf(ImplicitLocOpBuilder &builder, Value steps, nn::Direction direction,
             ArrayRef<Size> state) {
  Size count = nn::sizeOf(steps, 0);
  nn::checkSizes(builder, count, arith::CmpIPredicate::sge, 1,
                 "the sequences have {} steps, but need at least {}");
  auto at = [&](const Size &step, int side) {
    return nn::slice(builder, steps, {step, side, 0, 0}, {1, 1, state[1], state[2]});
  };
  if (direction != nn::Direction::Bidirectional)
    return at(direction == nn::Direction::Forward ? count - 1 : 0, 0);
  return tensor::ConcatOp::create(builder, 1, ValueRange{at(count - 1, 0), at(0, 1)});
}

SmallVector<Value> buildLayer(nn::RecurrentOp op, Offloader &offloader) {
  ImplicitLocOpBuilder &builder = offloader.builder;
  bool isLstm = op.getCell() == nn::Cell::Lstm;
  Shape state = nn::shapeOf(op.getInitialH()); // [D, B, H]
  auto stickState = [&](Value tensor) {
    return numberIn(tensor) == 0 ? offloader.absent() : offloader.stick(tensor, ZDNN_3DS);
  };
  // From weights [D, G·H, F] or biases [D, 2·G·H], starting at gate `first`.
  auto stickGates = [&](Value tensor, int first) {
    tensor = converted(builder, tensor, builder.getF32Type());
    Shape shape = nn::shapeOf(tensor), offsets(shape.size(), 0);
    shape[1] = state[2];
    SmallVector<Value> gates;
    for (int gate : isLstm ? ArrayRef(kLstmOrder) : ArrayRef(kGruOrder)) {
      offsets[1] = state[2] * (first + gate);
      Value part = nn::slice(builder, tensor, offsets, shape);
      gates.push_back(shape.size() == 3 ? transposed(builder, part, {0, 2, 1}) : part);
    }
    return isLstm ? offloader.make<StickForLSTMOp>(gates) : offloader.make<StickForGRUOp>(gates);
  };

  bool allSteps = !op.getResult(0).use_empty() || op.getLengths();
  SmallVector<Value> operands{offloader.stick(op.getX(), ZDNN_3DS), stickState(op.getInitialH())};
  if (isLstm)
    operands.push_back(stickState(op.getInitialC()));
  int gates = isLstm ? kLstmGates : kGruGates;
  operands.append({stickGates(op.getWeights(), 0), stickGates(op.getBias(), 0),
                   stickGates(op.getHiddenWeights(), 0), stickGates(op.getBias(), gates)});
  Type integer = builder.getIntegerType(64, /*isSigned=*/true);
  Operation *layer = build(
      builder, isLstm ? LSTMOp::getOperationName() : GRUOp::getOperationName(), operands,
      {builder.getNamedAttr("hidden_size", builder.getIntegerAttr(integer, state[2].estimate())),
       offloader.word("direction", nn::stringifyDirection(op.getDirection())),
       flagAttribute(builder, "return_all_steps", allSteps)});

  Value steps = offloader.unstick(layer->getResult(0));
  SmallVector<Value> results{steps, nullptr};
  if (Value lengths = op.getLengths())
    results = {offloader.make<FixGRUYOp>({steps, lengths, offloader.absent()}),
               offloader.make<FixGRUYhOp>({steps, lengths})};
  else if (!op.getResult(1).use_empty())
    results[1] = reshaped(
        builder, allSteps ? lastOf(builder, steps, op.getDirection(), state) : steps, state);
  if (isLstm)
    results.push_back(reshaped(builder, offloader.unstick(layer->getResult(1)), state));
  return results;
}

} // namespace

OffloadMatch matchRecurrent(nn::RecurrentOp op, Level level) {
  bool isLstm = op.getCell() == nn::Cell::Lstm;
  int gates = isLstm ? kLstmGates : kGruGates;
  Shape x = nn::shapeOf(op.getX()), state = nn::shapeOf(op.getInitialH());
  if (!state[2].constant() || state[2].estimate() > maxHiddenSize(gates) ||
      x[2].constant() > maxShape(level).dim2)
    return OffloadMatch::refuse("the accelerator takes a fixed hidden size of at most " +
                                    Twine(maxHiddenSize(gates)) + ", and at most " +
                                    Twine(maxShape(level).dim2) + " features",
                                "a smaller layer, of a fixed size");
  // The layer runs to the end, and the steps past each sequence's length are dropped afterwards.
  constexpr StringLiteral kPadding = "padding the sequences, in place of sequence_lens";
  if (op.getLengths() && op.getDirection() != nn::Direction::Forward)
    return OffloadMatch::refuse("with sequence lengths, the accelerator runs only forwards",
                                kPadding);
  if (op.getLengths() && isLstm && !op.getResult(2).use_empty())
    return OffloadMatch::refuse(
        "with sequence lengths, the accelerator cannot give the last cell state", kPadding);

  Size width = state[2].roundUp(kStickElements) * gates;
  Cost step = productNanoseconds(1, x[1], state[2], width, level) +
              passNanoseconds(Work::Elementwise, {x[1], width}, level);
  Cost direction = productNanoseconds(x[0], x[1], x[2], width, level) + x[0] * step;
  return {.build = [=](Offloader &offloader) { return buildLayer(op, offloader); },
          .nanoseconds = state[0] * direction,
          .isHeavy = true};
}

} // namespace stickle::nnpa
