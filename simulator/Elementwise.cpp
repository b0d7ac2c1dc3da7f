// Operations that compute each element from the elements at the same place, in f32, rounding once.
#include "simulator/Kernels.h"
#include "simulator/Operation.h"

#include <algorithm>
#include <functional>

using namespace stickle::nnpa;
using namespace stickle::sim;

namespace {

/// Writes each row of `input`, as `update` leaves it.
template <typename Update>
zdnn_status mapRows(const zdnn_ztensor *input, zdnn_ztensor *output, Update update) {
  Sticks x(input), y(output);
  requireShape({y}, x.shape);
  requireFeatures({x, y});
  x.forEachRow([&](int64_t row, Row values) {
    update(values);
    y.store(row, values.data());
  });
  return finish(y, output);
}

template <typename Function>
zdnn_status mapElements(const zdnn_ztensor *input, zdnn_ztensor *output, Function function) {
  return mapRows(input, output,
                 [&](Row row) { std::ranges::transform(row, row.begin(), function); });
}

zdnn_status mapWithKernel(const zdnn_ztensor *input, zdnn_ztensor *output,
                          void (*kernel)(float *, int64_t)) {
  return operation(Level::Z16, [&] {
    return mapRows(input, output, [&](Row row) { kernel(row.data(), row.size()); });
  });
}

template <typename Function>
zdnn_status combine(const zdnn_ztensor *inputA, const zdnn_ztensor *inputB, zdnn_ztensor *output,
                    Function function) {
  return operation(Level::Z16, [&] {
    Sticks a(inputA), b(inputB), y(output);
    requireShape({b, y}, a.shape);
    requireFeatures({a, y, b});
    std::vector<float> right(a.shape.dim1);
    a.forEachRow([&](int64_t row, Row left) {
      b.load(row, right.data());
      std::ranges::transform(left, right, left.begin(), function);
      y.store(row, left.data());
    });
    return finish(y, output);
  });
}

} // namespace

zdnn_status zdnn_add(const zdnn_ztensor *a, const zdnn_ztensor *b, zdnn_ztensor *output) {
  return combine(a, b, output, std::plus());
}

zdnn_status zdnn_sub(const zdnn_ztensor *a, const zdnn_ztensor *b, zdnn_ztensor *output) {
  return combine(a, b, output, std::minus());
}

zdnn_status zdnn_mul(const zdnn_ztensor *a, const zdnn_ztensor *b, zdnn_ztensor *output) {
  return combine(a, b, output, std::multiplies());
}

zdnn_status zdnn_div(const zdnn_ztensor *a, const zdnn_ztensor *b, zdnn_ztensor *output) {
  return combine(a, b, output, std::divides());
}

zdnn_status zdnn_min(const zdnn_ztensor *a, const zdnn_ztensor *b, zdnn_ztensor *output) {
  return combine(a, b, output, [](float x, float y) { return minimum(x, y); });
}

zdnn_status zdnn_max(const zdnn_ztensor *a, const zdnn_ztensor *b, zdnn_ztensor *output) {
  return combine(a, b, output, [](float x, float y) { return maximum(x, y); });
}

zdnn_status zdnn_exp(const zdnn_ztensor *input, zdnn_ztensor *output) {
  return mapWithKernel(input, output, kernels().exp);
}

zdnn_status zdnn_tanh(const zdnn_ztensor *input, zdnn_ztensor *output) {
  return mapWithKernel(input, output, kernels().tanh);
}

zdnn_status zdnn_sigmoid(const zdnn_ztensor *input, zdnn_ztensor *output) {
  return mapWithKernel(input, output, kernels().sigmoid);
}

zdnn_status zdnn_log(const zdnn_ztensor *input, zdnn_ztensor *output) {
  return operation(Level::Z16,
                   [&] { return mapElements(input, output, [](float x) { return std::log(x); }); });
}

zdnn_status zdnn_sqrt(const zdnn_ztensor *input, zdnn_ztensor *output) {
  return operation(infoOf(OpKind::Sqrt).since, [&] {
    return mapElements(input, output, [](float x) { return std::sqrt(x); });
  });
}

zdnn_status zdnn_invsqrt(const zdnn_ztensor *input, float epsilon, zdnn_ztensor *output) {
  return operation(infoOf(OpKind::InvSqrt).since, [&] {
    float shift = scalarArgument(epsilon, ZDNN_INVALID_EPSILON);
    return mapElements(input, output, [=](float x) { return 1 / std::sqrt(x + shift); });
  });
}

zdnn_status zdnn_relu(const zdnn_ztensor *input, const void *clipping, zdnn_ztensor *output) {
  return operation(Level::Z16, [&] {
    float bound = clippingBound(clipping);
    return mapElements(input, output, [=](float x) { return std::clamp(x, 0.0f, bound); });
  });
}

zdnn_status zdnn_leaky_relu(const zdnn_ztensor *input, const void *clipping, float factor,
                            zdnn_ztensor *output) {
  return operation(infoOf(OpKind::LeakyRelu).since, [&] {
    float bound = clippingBound(clipping);
    float slope = scalarArgument(factor, ZDNN_INVALID_ADJUSTMENT_FACTOR);
    require(factor >= 0 && slope <= 1, ZDNN_INVALID_ADJUSTMENT_FACTOR);
    return mapElements(input, output,
                       [=](float x) { return x < 0 ? x * slope : std::min(x, bound); });
  });
}

zdnn_status zdnn_gelu(const zdnn_ztensor *input, zdnn_ztensor *output) {
  return operation(infoOf(OpKind::Gelu).since, [&] {
    // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
    std::vector<float> gate;
    return mapRows(input, output, [&](Row row) {
      gate.resize(row.size());
      std::ranges::transform(row, gate.begin(), [](float x) {
        return 2 * 0.7978845608f * x * (1 + 0.044715f * x * x);
      });
      kernels().sigmoid(gate.data(), gate.size());
      std::ranges::transform(row, gate, row.begin(), std::multiplies());
    });
  });
}

zdnn_status zdnn_batchnorm(const zdnn_ztensor *input, const zdnn_ztensor *inputB,
                           const zdnn_ztensor *inputC, zdnn_ztensor *output) {
  return operation(Level::Z16, [&] {
    Sticks x(input), b(inputB), c(inputC);
    requireShape({b, c}, {1, 1, 1, x.shape.dim1});
    requireFeatures({x, b, c});
    std::vector<float> scale(x.shape.dim1), shift(x.shape.dim1);
    b.load(0, scale.data());
    c.load(0, shift.data());
    return mapRows(input, output, [&](Row row) {
      for (size_t i = 0; i < row.size(); ++i)
        row[i] = row[i] * scale[i] + shift[i];
    });
  });
}
