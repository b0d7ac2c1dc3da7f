// Operations that combine the elements of a row or of a whole sample: softmax, reduce and the
// normalizations. Sums are kept in f64.
#include "simulator/Kernels.h"
#include "simulator/Operation.h"

#include <algorithm>
#include <cstring>
#include <numeric>

using namespace stickle::nnpa;
using namespace stickle::sim;

namespace {

/// The simulator needs no save area, but overwrites it as the accelerator may.
void useSaveArea(void *area) {
  require(isPageAligned(area), ZDNN_MISALIGNED_SAVEAREA);
  if (area)
    std::memset(area, 0xFF, ZDNN_8K_SAVEAREA_SIZE);
}

double sum(std::span<const float> values) {
  return std::reduce(values.begin(), values.end(), 0.0, std::plus<double>());
}

zdnn_status softmax(const zdnn_ztensor *input, void *saveArea, zdnn_softmax_act activation,
                    int64_t mask, zdnn_ztensor *output) {
  Sticks x(input), y(output);
  requireShape({y}, x.shape);
  requireFeatures({x, y});
  useSaveArea(saveArea);
  require(x.shape.dim3 == 1, ZDNN_FUNC_RC_F000);
  require(activation <= SOFTMAX_ACT_LOG, ZDNN_FUNC_RC_F001);
  require(mask <= x.shape.dim1, ZDNN_FUNC_RC_F002);

  const int64_t count = mask == 0 ? x.shape.dim1 : mask;
  std::vector<float> shifted(count), powers(count), results(x.shape.dim1, 0.0f);
  for (int64_t row = 0; row < x.rowCount(); ++row) {
    x.load(row, {0, count}, shifted.data());
    float largest = std::ranges::max(shifted);
    for (float &value : shifted)
      value -= largest;
    powers = shifted;
    kernels().exp(powers.data(), count);
    double total = sum(powers);
    if (activation == SOFTMAX_ACT_LOG)
      std::ranges::transform(shifted, results.begin(),
                             [log = float(std::log(total))](float value) { return value - log; });
    else
      std::ranges::transform(powers, results.begin(),
                             [scale = float(1 / total)](float power) { return power * scale; });
    y.store(row, results.data());
  }
  return finish(y, output);
}

} // namespace

zdnn_status zdnn_softmax(const zdnn_ztensor *input, void *saveArea, zdnn_softmax_act activation,
                         zdnn_ztensor *output) {
  return operation(Level::Z16, [&] { return softmax(input, saveArea, activation, 0, output); });
}

zdnn_status zdnn_softmax_mask(const zdnn_ztensor *input, void *saveArea,
                              zdnn_softmax_act activation, uint32_t mask, zdnn_ztensor *output) {
  return operation(Level::Z17, [&] { return softmax(input, saveArea, activation, mask, output); });
}

zdnn_status zdnn_reduce(const zdnn_ztensor *input, void *saveArea, zdnn_reduce_ops op,
                        zdnn_ztensor *output) {
  return operation(infoOf(OpKind::ReduceMax).since, [&] {
    Sticks x(input), y(output);
    requireShape({y}, {x.shape.dim4, x.shape.dim3, x.shape.dim2, 1});
    requireKind({x}, ZDNN_DLFLOAT16, y.format);
    require(y.type == ZDNN_DLFLOAT16 || y.type == ZDNN_BINARY_INT32, ZDNN_INVALID_TYPE);
    requireFeatures({x});
    requireAddressable({y});
    requireApart(y, {x});
    useSaveArea(saveArea);
    require(op <= REDUCE_OP_MAXIMUM_IDX, ZDNN_FUNC_RC_F000);
    const bool wantsIndex = op == REDUCE_OP_MINIMUM_IDX || op == REDUCE_OP_MAXIMUM_IDX;
    const bool wantsMinimum = op == REDUCE_OP_MINIMUM || op == REDUCE_OP_MINIMUM_IDX;
    require(wantsIndex == (y.type == ZDNN_BINARY_INT32), ZDNN_UNSUPPORTED_TYPE);

    x.forEachRow([&](int64_t row, Row values) {
      auto found = std::ranges::find_if(values, [](float value) { return std::isnan(value); });
      if (found != values.end())
        y.rangeViolated = true;
      else
        found = wantsMinimum ? std::ranges::min_element(values) : std::ranges::max_element(values);
      // A float holds every index, since rows are shorter than 2^24.
      float result = wantsIndex ? found - values.begin() : *found;
      y.store(row, &result);
    });
    return finish(y, output);
  });
}

zdnn_status zdnn_norm(const zdnn_ztensor *inputA, const zdnn_ztensor *inputB,
                      zdnn_ztensor *output) {
  return operation(Level::Z17, [&] {
    Sticks a(inputA), b(inputB), y(output);
    requireShape({a, b}, {a.shape.dim4, 1, a.shape.dim2, a.shape.dim1});
    requireShape({y}, {a.shape.dim4, 1, a.shape.dim2, 1});
    requireFeatures({a, b, y});
    requireApart(y, {a, b});

    std::vector<float> right(a.shape.dim1);
    a.forEachRow([&](int64_t row, Row left) {
      b.load(row, right.data());
      std::ranges::transform(left, right, left.begin(),
                             [](float u, float v) { return (u - v) * (u - v); });
      float distance = std::sqrt(sum(left));
      y.store(row, &distance);
    });
    return finish(y, output);
  });
}

zdnn_status zdnn_moments(const zdnn_ztensor *input, zdnn_moments_bessel correction,
                         zdnn_ztensor *meanOutput, zdnn_ztensor *varianceOutput) {
  return operation(Level::Z17, [&] {
    Sticks x(input), means(meanOutput), variances(varianceOutput);
    requireShape({means, variances}, {x.shape.dim4, 1, 1, 1});
    requireFeatures({x, means, variances});
    requireApart(means, {x, variances});
    requireApart(variances, {x});
    const int64_t count = x.shape.elementCount() / x.shape.dim4;
    require(correction == MOMENTS_BESSEL_POPULATION ||
                (correction == MOMENTS_BESSEL_SAMPLE && count > 1),
            ZDNN_INVALID_BESSEL_CORRECTION);

    for (int64_t sample = 0; sample < x.shape.dim4; ++sample) {
      double total = 0, squares = 0;
      x.slice(sample).forEachRow([&](int64_t, Row values) { total += sum(values); });
      const double center = total / count;
      x.slice(sample).forEachRow([&](int64_t, Row values) {
        for (float value : values)
          squares += (value - center) * (value - center);
      });
      float mean = center;
      float variance = squares / (correction == MOMENTS_BESSEL_SAMPLE ? count - 1 : count);
      means.store(sample, &mean);
      variances.store(sample, &variance);
    }
    // zDNN marks only the first output as transformed.
    variances.poisonPadding();
    means.rangeViolated |= variances.rangeViolated;
    return finish(means, meanOutput);
  });
}

zdnn_status zdnn_layernorm(const zdnn_ztensor *input, const zdnn_ztensor *meanInput,
                           const zdnn_ztensor *varianceInput, float beta, float gamma,
                           float epsilon, zdnn_ztensor *output) {
  return operation(Level::Z17, [&] {
    Sticks x(input), means(meanInput), variances(varianceInput), y(output);
    beta = scalarArgument(beta, ZDNN_INVALID_BETA);
    gamma = scalarArgument(gamma, ZDNN_INVALID_GAMMA);
    epsilon = scalarArgument(epsilon, ZDNN_INVALID_EPSILON);
    requireShape({y}, x.shape);
    requireShape({means, variances}, {x.shape.dim4, 1, 1, 1});
    requireFeatures({x, means, variances, y});

    for (int64_t sample = 0; sample < x.shape.dim4; ++sample) {
      float mean, variance;
      means.load(sample, &mean);
      variances.load(sample, &variance);
      const float scale = gamma / std::sqrt(variance + epsilon);
      x.slice(sample).forEachRow([&](int64_t row, Row values) {
        for (float &value : values)
          value = (value - mean) * scale + beta;
        y.store(y.rowAt(sample, 0, 0) + row, values.data());
      });
    }
    return finish(y, output);
  });
}
