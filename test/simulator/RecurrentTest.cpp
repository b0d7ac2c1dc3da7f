// LSTM and GRU against the textbook recurrences in double precision.
#include "Fixture.h"

#include <algorithm>
#include <memory>

namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

/// Every step rounds its terms and states to ten bits, and these all lie within about 2 of zero.
constexpr double kRoundingDrift = 4e-3;

struct RandomLayer {
  bool isLstm;
  lstm_gru_direction direction;
  int batch, features, hidden;
  int gates = isLstm ? 4 : 3, directions = direction == BIDIR ? 2 : 1;
  /// Indexed by gate and direction first.
  Array w = randomArray({gates, directions, features, hidden}, -0.2, 0.2);
  Array r = randomArray({gates, directions, hidden, hidden}, -0.2, 0.2);
  Array wb = randomArray({gates, directions, 1, hidden}),
        rb = randomArray({gates, directions, 1, hidden});
  Array h0 = randomArray({directions, 1, batch, hidden}),
        c0 = randomArray({directions, 1, batch, hidden});

  struct Results {
    Array all, lastH, lastC;
  };

  Results reference(const Array &x) const {
    const int steps = x.shape[0];
    Results results{{{steps, directions, batch, hidden}, 0.0},
                    {{1, directions, batch, hidden}, h0.values},
                    {{1, directions, batch, hidden}, c0.values}};
    auto &[all, h, c] = results;
    for (int done = 0; done < steps; ++done) {
      auto stepOf = [&](int d) { return direction == BWD || d == 1 ? steps - 1 - done : done; };
      const Shape terms = {gates, directions, batch, hidden};
      Array in(terms, [&](int g, int d, int b, int j) {
        double sum = wb(g, d, 0, j);
        for (int k = 0; k < features; ++k)
          sum += x(stepOf(d), 0, b, k) * w(g, d, k, j);
        return sum;
      });
      Array back(terms, [&](int g, int d, int b, int j) {
        double sum = rb(g, d, 0, j);
        for (int k = 0; k < hidden; ++k)
          sum += h(0, d, b, k) * r(g, d, k, j);
        return sum;
      });
      auto gate = [&](int g, auto... i) { return logistic(in(g, i...) + back(g, i...)); };
      if (isLstm) {
        c = Array(c.shape, [&](int, auto... i) {
          return gate(0, i...) * c(0, i...) +
                 gate(1, i...) * std::tanh(in(2, i...) + back(2, i...));
        });
        h = Array(h.shape, [&](int, auto... i) { return gate(3, i...) * std::tanh(c(0, i...)); });
      } else {
        h = Array(h.shape, [&](int, auto... i) {
          double candidate = std::tanh(in(2, i...) + gate(1, i...) * back(2, i...));
          return (1 - gate(0, i...)) * candidate + gate(0, i...) * h(0, i...);
        });
      }
      all = Array(all.shape, [&](int t, int d, int b, int j) {
        return t == stepOf(d) ? h(0, d, b, j) : all(t, d, b, j);
      });
    }
    return results;
  }

  std::unique_ptr<Tensor> concatenate(const Array &array, zdnn_concat_info info) const {
    const uint32_t d = directions, rows = array.shape[2], columns = hidden;
    bool isBias = CONCAT_USAGE(info) >= USAGE_BIASES;
    auto tensor = std::make_unique<Tensor>(isBias ? describe(ZDNN_2DS, FP32, {d, columns})
                                                  : describe(ZDNN_3DS, FP32, {d, rows, columns}),
                                           info | (isLstm ? RNN_TYPE_LSTM : RNN_TYPE_GRU));
    std::vector<float> data = array.floats();
    auto gate = [&](int g) { return data.data() + g * d * rows * columns; };
    EXPECT_EQ(zdnn_transform_ztensor(*tensor, gate(0), gate(1), gate(2), gate(3)), ZDNN_OK);
    return tensor;
  }

  Tensor result(int steps) const {
    return Tensor({steps, directions, batch, hidden}, FP32, ZDNN_4DS);
  }

  zdnn_status run(zdnn_ztensor *x, Tensor &hn, Tensor &cf, void *workArea = nullptr,
                  zdnn_concat_info previous = PREV_LAYER_NONE) const {
    auto weights = concatenate(w, USAGE_WEIGHTS | previous), biases = concatenate(wb, USAGE_BIASES);
    auto hiddenWeights = concatenate(r, USAGE_HIDDEN_WEIGHTS),
         hiddenBiases = concatenate(rb, USAGE_HIDDEN_BIASES);
    if (isLstm)
      return zdnn_lstm(x, Tensor(h0), Tensor(c0), *weights, *biases, *hiddenWeights, *hiddenBiases,
                       direction, workArea, hn, cf);
    return zdnn_gru(x, Tensor(h0), *weights, *biases, *hiddenWeights, *hiddenBiases, direction,
                    workArea, hn);
  }
};

TEST(Recurrent, EveryCellAndDirection) {
  const std::array<int, 4> sizes[] = {{1, 1, 1, 1}, {4, 33, 7, 5}, {3, 2, 65, 70}, {2, 3, 4, 64}};
  for (auto [steps, batch, features, hidden] : sizes)
    for (bool isLstm : {true, false})
      for (lstm_gru_direction direction : {FWD, BWD, BIDIR}) {
        SCOPED_TRACE(testing::Message()
                     << "LSTM " << isLstm << " direction " << direction << " hidden " << hidden);
        RandomLayer layer{isLstm, direction, batch, features, hidden};
        Array x = randomArray({steps, 1, batch, features});
        RandomLayer::Results exact = layer.reference(x);

        Tensor all = layer.result(steps), lastH = layer.result(1), lastC = layer.result(1);
        ASSERT_EQ(layer.run(Tensor(x), all, lastC), ZDNN_OK);
        EXPECT_TRUE(isClose(all.read(), exact.all, kRoundingDrift));

        // Exactly the documented size, so that a sanitizer sees any overrun.
        Tensor area(
            Shape{layer.directions * (isLstm ? 4 * steps + 6 : 3 * steps + 5), 1, batch, hidden});
        ASSERT_EQ(layer.run(Tensor(x), lastH, lastC, area->buffer), ZDNN_OK);
        EXPECT_TRUE(isClose(lastH.read(), exact.lastH, kRoundingDrift));
        if (isLstm)
          EXPECT_TRUE(isClose(lastC.read(), exact.lastC, kRoundingDrift));
      }
}

TEST(Recurrent, OnlyOneFormOverrunsItsWorkAreaAndOnlyInRelease10) {
  auto overruns = [](bool isLstm, lstm_gru_direction direction, int steps, bool allSteps) {
    RandomLayer layer{isLstm, direction, 2, 3, 5};
    // A state is one page, and two follow the documented size.
    const int pages = layer.directions * (isLstm ? 4 * steps + 6 : 3 * steps + 5), codes = 2048;
    Tensor area(Shape{pages + 2, 1, 2, 5}), hn = layer.result(allSteps ? steps : 1),
                                            cf = layer.result(1);
    uint16_t *end = area.codes() + pages * codes;
    std::fill_n(end, 2 * codes, 0);
    EXPECT_EQ(layer.run(Tensor(randomArray({steps, 1, 2, 3})), hn, cf, area->buffer), ZDNN_OK);
    EXPECT_EQ(std::count(end + codes, end + 2 * codes, 0), codes);
    return std::count(end, end + codes, 0) != codes;
  };
  EXPECT_FALSE(overruns(false, BIDIR, 3, false));
  Setting release("STICKLE_SIM_ZDNN", "1.0.1");
  EXPECT_FALSE(overruns(false, BIDIR, 2, false));
  for (bool isLstm : {true, false})
    for (lstm_gru_direction direction : {FWD, BWD, BIDIR})
      for (bool allSteps : {true, false})
        EXPECT_EQ(overruns(isLstm, direction, 3, allSteps),
                  !isLstm && direction == BIDIR && !allSteps);
}

TEST(Recurrent, ABidirectionalResultFeedsTheNextLayerAsItIs) {
  RandomLayer first{true, BIDIR, 3, 4, 5}, second{false, FWD, 3, 10, 6};
  Tensor between = first.result(4), cf = first.result(1), y = second.result(4);
  ASSERT_EQ(first.run(Tensor(randomArray({4, 1, 3, 4})), between, cf), ZDNN_OK);
  ASSERT_EQ(second.run(between, y, cf, nullptr, PREV_LAYER_BIDIR), ZDNN_OK);

  Array both = between.read();
  Array joined({4, 1, 3, 10}, [&](int t, int, int b, int k) { return both(t, k / 5, b, k % 5); });
  EXPECT_TRUE(isClose(y.read(), second.reference(joined).all, kRoundingDrift));
}

TEST(Recurrent, StopsAtARangeViolation) {
  for (bool isLstm : {true, false}) {
    RandomLayer layer{isLstm, FWD, 1, 2, 3};
    layer.w = Array(layer.w.shape, 1e5);
    Tensor hn = layer.result(2), cf = layer.result(1);
    EXPECT_EQ(layer.run(Tensor(Array({2, 1, 1, 2}, 1e5)), hn, cf), ZDNN_ELEMENT_RANGE_VIOLATION);
    EXPECT_FALSE(hn->is_transformed);
  }
}

TEST(Recurrent, RefusesOverlaps) {
  RandomLayer layer{true, FWD, 1, 3, 3};
  Tensor x(randomArray({1, 1, 1, 3})), hn = layer.result(1);
  EXPECT_EQ(layer.run(x, x, hn), ZDNN_INVALID_BUFFER);
  EXPECT_EQ(layer.run(x, hn, hn), ZDNN_INVALID_BUFFER);
}

TEST(Recurrent, RefusesInputTermsOverFourGibibytes) {
  // Every operand fits, but the terms take 96 pages for each step.
  const int steps = 10923, hidden = 2048;
  Tensor x(Shape{steps, 1, 1, 1}), h0(Shape{1, 1, 1, hidden}), hn(Shape{1, 1, 1, hidden});
  Tensor row(Shape{1, 1, 1, 3 * hidden}), hiddenWeights(Shape{1, 1, hidden, 3 * hidden});
  EXPECT_EQ(zdnn_gru(x, h0, row, row, hiddenWeights, row, FWD, nullptr, hn), ZDNN_EXCEEDS_MTS);
}

} // namespace
