// LSTM and GRU, as zDNN runs them: one matmul gives the input terms of all steps, then each step is
// a matmul for the hidden terms and one activation instruction. The terms and the states are
// rounded to DLFLOAT16 in between, and the first range violation ends the call.
#include "simulator/Kernels.h"
#include "simulator/MatMul.h"
#include "simulator/Operation.h"
#include "simulator/Release.h"

#include <cstring>
#include <optional>

using namespace stickle::nnpa;
using namespace stickle::sim;

namespace {

/// One row of the batch in one step. `x` and `y` hold the input and hidden terms of the gates,
/// `pitch` apart; a cell may overwrite them. `h` and `c` are updated in place.
struct Step {
  int64_t hidden, pitch;
  float *x, *y, *h, *c;
};

void activateLstm(const Step &step) {
  auto [hidden, pitch, x, y, h, c] = step;
  for (int64_t j = 0; j < kLstmGates * pitch; ++j)
    x[j] += y[j];
  float *forget = x, *input = x + pitch, *candidate = x + 2 * pitch, *output = x + 3 * pitch;
  for (float *gate : {forget, input, output})
    kernels().sigmoid(gate, hidden);
  kernels().tanh(candidate, hidden);
  for (int64_t j = 0; j < hidden; ++j)
    h[j] = c[j] = forget[j] * c[j] + input[j] * candidate[j];
  kernels().tanh(h, hidden);
  for (int64_t j = 0; j < hidden; ++j)
    h[j] *= output[j];
}

void activateGru(const Step &step) {
  auto [hidden, pitch, x, y, h, c] = step;
  for (int64_t j = 0; j < 2 * pitch; ++j)
    x[j] += y[j];
  float *update = x, *reset = x + pitch, *candidate = x + 2 * pitch;
  for (float *gate : {update, reset})
    kernels().sigmoid(gate, hidden);
  for (int64_t j = 0; j < hidden; ++j)
    candidate[j] += reset[j] * y[2 * pitch + j];
  kernels().tanh(candidate, hidden);
  for (int64_t j = 0; j < hidden; ++j)
    h[j] = (1 - update[j]) * candidate[j] + update[j] * h[j];
}

/// The first and the last value of the hidden state or of the cell state.
struct State {
  Sticks initial, result;
};

struct Layer {
  Sticks input, weights, biases, hiddenWeights, hiddenBiases;
  State h;
  /// Only an LSTM has a cell state.
  std::optional<State> c;

  int gates() const { return c ? kLstmGates : kGruGates; }
};

void requireInRange(const Sticks &sticks) {
  require(!sticks.rangeViolated, ZDNN_ELEMENT_RANGE_VIOLATION);
}

void check(const Layer &layer, lstm_gru_direction direction) {
  const auto [steps, one, batch, features] = layer.input.shape;
  const int64_t directions = direction == BIDIR ? 2 : 1, hidden = layer.h.initial.shape.dim1;
  const int64_t resultWidth = direction == BIDIR ? 2 * padToStick(hidden) : hidden;
  auto concatenated = [&](int64_t rows) {
    return concatenatedShape(layer.gates(), directions, rows, hidden);
  };

  require(direction <= BIDIR, ZDNN_INVALID_DIRECTION);
  require(steps != 0 && one == 1, ZDNN_INVALID_SHAPE);
  requireShape({layer.weights}, concatenated(features));
  requireShape({layer.hiddenWeights}, concatenated(hidden));
  requireShape({layer.biases, layer.hiddenBiases}, concatenated(1));
  auto checkState = [&](const State &state, int64_t resultSteps) {
    requireShape({state.initial}, {directions, 1, batch, hidden});
    requireShape({state.result}, {resultSteps, 1, batch, resultWidth});
    Operands inputs = {layer.input,        layer.weights,   layer.biases, layer.hiddenWeights,
                       layer.hiddenBiases, layer.h.initial, state.initial};
    requireFeatures(inputs);
    requireFeatures({layer.input, state.result});
    requireApart(state.result, inputs);
  };
  checkState(layer.h, layer.h.result.shape.dim4 == 1 ? 1 : steps);
  if (layer.c) {
    checkState(*layer.c, 1);
    requireApart(layer.c->result, {layer.h.result, layer.h.initial});
    requireApart(layer.h.result, {layer.c->initial});
  }
}

/// Where one direction's state goes in a result: the directions lie side by side, which has the
/// bytes of alternating slices.
Sticks resultSlice(const State &state, int64_t direction, int64_t step) {
  const auto [directions, one, batch, hidden] = state.initial.shape;
  const int64_t steps = state.result.shape.dim4;
  return Sticks(state.result.buffer, {steps * directions, 1, batch, hidden})
      .slice(step % steps * directions + direction);
}

/// Before release 1.1, a GRU that returns only its last states keeps every second state of its
/// backward half just past the end of the work area. Gives that place, or null.
std::byte *findOverrun(const Layer &layer, void *workArea, int64_t bytes) {
  bool overruns = isBeforeRelease11() && !layer.c && layer.h.result.shape.dim4 == 1;
  return overruns && workArea ? static_cast<std::byte *>(workArea) + bytes : nullptr;
}

void runDirection(const Layer &layer, int64_t direction, bool backward, WorkArea &work,
                  std::byte *overrun) {
  const auto [steps, one, batch, features] = layer.input.shape;
  const int64_t hidden = layer.h.initial.shape.dim1, width = layer.weights.shape.dim1;

  Sticks inputTerms = work.take({steps, 1, batch, width});
  Sticks hiddenTerms = work.take({1, 1, batch, width});
  MatMul{layer.input, layer.weights.slice(direction), layer.biases.slice(direction)}.run(
      inputTerms);
  requireInRange(inputTerms);

  std::vector<float> x(width), y(width), h(hidden), c(hidden);
  const Step cell{hidden, padToStick(hidden), x.data(), y.data(), h.data(), c.data()};
  Sticks lastH = layer.h.initial.slice(direction);
  for (int64_t done = 0; done < steps; ++done) {
    const int64_t step = backward ? steps - 1 - done : done;
    MatMul{lastH, layer.hiddenWeights.slice(direction), layer.hiddenBiases.slice(direction)}.run(
        hiddenTerms);
    requireInRange(hiddenTerms);

    Sticks nextH = resultSlice(layer.h, direction, step);
    for (int64_t row = 0; row < batch; ++row) {
      inputTerms.load(step * batch + row, x.data());
      hiddenTerms.load(row, y.data());
      if (layer.c) {
        Sticks nextC = resultSlice(*layer.c, direction, 0);
        (done == 0 ? layer.c->initial.slice(direction) : nextC).load(row, c.data());
        activateLstm(cell);
        nextC.store(row, c.data());
        requireInRange(nextC);
      } else {
        lastH.load(row, h.data());
        activateGru(cell);
      }
      nextH.store(row, h.data());
    }
    requireInRange(nextH);
    if (overrun && direction == 1 && done % 2 == 1 && done + 1 < steps)
      std::memmove(overrun, nextH.buffer, nextH.layout().byteSize());
    lastH = nextH;
  }
}

zdnn_status run(const Layer &layer, lstm_gru_direction direction, void *workArea,
                zdnn_ztensor *hOutput, zdnn_ztensor *cOutput) {
  check(layer, direction);
  const auto [directions, one, batch, hidden] = layer.h.initial.shape;
  const int64_t steps = layer.input.shape.dim4;
  // The input terms are a tensor too, and may be too large although every operand fits.
  require(fits({{steps, 1, batch, layer.weights.shape.dim1}}, Level::Z17), ZDNN_EXCEEDS_MTS);
  const int64_t workBytes = rnnWorkAreaBytes(layer.gates(), directions, steps, batch, hidden);
  WorkArea work(workArea, workBytes);

  // The gap after each direction is inside the result's shape, and the next layer reads it.
  auto clear = [](const Sticks &result) {
    std::memset(result.buffer, 0, result.layout().byteSize());
  };
  if (direction == BIDIR) {
    clear(layer.h.result);
    if (layer.c)
      clear(layer.c->result);
  }

  for (int64_t index = 0; index < directions; ++index)
    runDirection(layer, index, direction == BWD || index == 1, work,
                 findOverrun(layer, workArea, workBytes));
  if (layer.c)
    finish(layer.c->result, cOutput);
  return finish(layer.h.result, hOutput);
}

} // namespace

zdnn_status zdnn_lstm(const zdnn_ztensor *input, const zdnn_ztensor *h0, const zdnn_ztensor *c0,
                      const zdnn_ztensor *weights, const zdnn_ztensor *biases,
                      const zdnn_ztensor *hiddenWeights, const zdnn_ztensor *hiddenBiases,
                      lstm_gru_direction direction, void *workArea, zdnn_ztensor *hn,
                      zdnn_ztensor *cf) {
  return operation(Level::Z16, [&] {
    Layer layer{input, weights, biases, hiddenWeights, hiddenBiases, State{h0, hn}, State{c0, cf}};
    return run(layer, direction, workArea, hn, cf);
  });
}

zdnn_status zdnn_gru(const zdnn_ztensor *input, const zdnn_ztensor *h0, const zdnn_ztensor *weights,
                     const zdnn_ztensor *biases, const zdnn_ztensor *hiddenWeights,
                     const zdnn_ztensor *hiddenBiases, lstm_gru_direction direction, void *workArea,
                     zdnn_ztensor *hn) {
  return operation(Level::Z16, [&] {
    Layer layer{input, weights, biases, hiddenWeights, hiddenBiases, State{h0, hn}};
    return run(layer, direction, workArea, hn, nullptr);
  });
}
