// LSTM and GRU layers. One past the limits runs a direction, some sequences and some steps at a
// time, each stretch of steps from the states that the one before it left.
#include "runtime/zdnn/Calls.h"
#include "runtime/zdnn/Pieces.h"

namespace stickle::runtime::zdnn {
namespace {

/// The axes of a layer's tiles.
enum Axis { Directions, Sequences, Steps };

struct Layer {
  lstm_gru_direction direction;
  bool allSteps;
  int64_t steps, batch, features, hidden;
  const char *x, *h0, *c0, *weights, *bias, *hiddenWeights, *hiddenBias;
  /// A GRU has neither `c0` nor `cf`.
  char *workArea, *hn, *cf;
  int gates = cf ? nnpa::kLstmGates : nnpa::kGruGates;

  int64_t directions() const { return direction == BIDIR ? 2 : 1; }
  int64_t gatesWidth() const { return gates * nnpa::padToStick(hidden); }
  /// Two directions lie side by side, each starting on a stick.
  int64_t outputWidth(int64_t count) const {
    return count == 1 ? hidden : count * nnpa::padToStick(hidden);
  }

  Tensor initial(const char *data) const { return {{directions(), 1, batch, hidden}, data}; }
  Box initialOf(const Box &tile) const {
    return {{tile.origin[Directions], 0, tile.origin[Sequences], 0},
            {tile.sizes[Directions], 1, tile.sizes[Sequences], hidden}};
  }
  Tensor output(const char *data, bool perStep) const {
    return {{perStep ? steps : 1, 1, batch, outputWidth(directions())}, data};
  }
  Box outputOf(const Box &tile, int64_t firstStep = 0, int64_t stepCount = 1) const {
    return {
        {firstStep, 0, tile.origin[Sequences], tile.origin[Directions] * nnpa::padToStick(hidden)},
        {stepCount, 1, tile.sizes[Sequences], outputWidth(tile.sizes[Directions])}};
  }

  Piece parameters(Task &task, const Box &tile, const char *data, int64_t rows) const {
    Tensor all{.sizes = {directions(), 1, rows, gatesWidth()},
               .data = data,
               .layout = cf ? ZDNN_FICO : ZDNN_ZRH};
    return {
        task, all, {{tile.origin[Directions]}, {tile.sizes[Directions], 1, rows, gatesWidth()}}};
  }

  /// Before zDNN 1.1, a bidirectional GRU that returns only its last states writes past the end of
  /// its work area. One direction at a time is right, and is the same work for the accelerator.
  bool mayJoinDirections(const Task &task) const {
    return cf || allSteps || task.version().number >= 0x010100;
  }

  bool fit(const Sizes &tile, const Task &task) const {
    return fits(Sizes{tile[Steps], 1, tile[Sequences], features}, task.level()) &&
           fits(Sizes{tile[Steps], 1, tile[Sequences], gatesWidth()}, task.level()) &&
           (tile[Directions] == 1 || (tile[Steps] == steps && mayJoinDirections(task)));
  }

  /// `tile` counts steps in the order in which they are computed.
  void runTile(Task &task, const Box &tile) const {
    lstm_gru_direction order = direction;
    if (tile.sizes[Directions] < directions())
      order = tile.origin[Directions] == 0 ? FWD : BWD;
    int64_t count = tile.sizes[Steps], first = tile.origin[Steps], previous = first - 1;
    if (order == BWD) {
      first = steps - first - count;
      previous = first + count;
    }
    auto state = [&](const char *start, const char *end, bool perStep) {
      return tile.origin[Steps] == 0
                 ? Piece(task, initial(start), initialOf(tile))
                 : Piece(task, output(end, perStep), outputOf(tile, perStep ? previous : 0),
                         Piece::Snapshot);
    };
    Piece input(task, {{steps, 1, batch, features}, x},
                {{first, 0, tile.origin[Sequences]}, {count, 1, tile.sizes[Sequences], features}});
    Piece h = state(h0, hn, allSteps);
    Piece w = parameters(task, tile, weights, features), wb = parameters(task, tile, bias, 1);
    Piece r = parameters(task, tile, hiddenWeights, hidden);
    Piece rb = parameters(task, tile, hiddenBias, 1);
    Piece states(task, output(hn, allSteps),
                 allSteps ? outputOf(tile, first, count) : outputOf(tile), Piece::Write);
    if (!cf)
      return task.run(&Library::GRU, input, h, w, wb, r, rb, order, workArea, states);
    Piece c = state(c0, cf, false);
    task.run(&Library::LSTM, input, h, c, w, wb, r, rb, order, workArea, states,
             Piece(task, output(cf, false), outputOf(tile), Piece::Write));
  }

  /// A layer of no steps ends as it began.
  void keepStates() const {
    for (int64_t index = 0; index < directions(); ++index) {
      Box tile{{index}, {1, batch}};
      if (!allSteps)
        copy(initial(h0), initialOf(tile), output(hn, false), outputOf(tile).origin);
      if (cf)
        copy(initial(c0), initialOf(tile), output(cf, false), outputOf(tile).origin);
    }
  }

  int32_t run(Call *call, const char *node) const {
    Task task(call, node, 2 * directions() * steps * batch * gates * hidden * (features + hidden));
    if (steps == 0)
      keepStates();
    forEachTile(
        task, {directions(), batch, steps, 1}, {1, 1, 1, 1},
        [&](const Sizes &tile) { return fit(tile, task); },
        [&](const Box &tile) { runTile(task, tile); });
    return task.status;
  }
};

} // namespace

extern "C" {
int32_t stickleZdnnLstm(Call *call, const char *node, int64_t direction, int64_t allSteps,
                        int64_t steps, int64_t batch, int64_t features, int64_t hidden,
                        const char *x, const char *h0, const char *c0, const char *weights,
                        const char *bias, const char *hiddenWeights, const char *hiddenBias,
                        char *workArea, char *hn, char *cf) {
  // clang-format off
  return Layer{static_cast<lstm_gru_direction>(direction), allSteps != 0, steps, batch, features,
               hidden, x, h0, c0, weights, bias, hiddenWeights, hiddenBias, workArea, hn, cf}
      .run(call, node);
  // clang-format on
}

int32_t stickleZdnnGru(Call *call, const char *node, int64_t direction, int64_t allSteps,
                       int64_t steps, int64_t batch, int64_t features, int64_t hidden,
                       const char *x, const char *h0, const char *weights, const char *bias,
                       const char *hiddenWeights, const char *hiddenBias, char *workArea,
                       char *hn) {
  return stickleZdnnLstm(call, node, direction, allSteps, steps, batch, features, hidden, x, h0,
                         nullptr, weights, bias, hiddenWeights, hiddenBias, workArea, hn, nullptr);
}
}
} // namespace stickle::runtime::zdnn
