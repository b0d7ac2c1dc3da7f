// What the simulator's tests share: dense arrays in double precision, rounding to DLFLOAT16 written
// from its definition, and tensors that own their descriptors and buffers.
#pragma once

#include "zdnn_sim.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <functional>
#include <vector>

using Shape = std::array<int, 4>;

constexpr double kLargest = 0x1p32 * (1 + 510.0 / 512), kSmallest = 0x1p-31 * (1 + 1.0 / 512);

/// The nearest DLFLOAT16, ties away from zero; NaN for NINF.
double nearest(double value);

struct Array {
  Shape shape;
  std::vector<double> values;

  Array(Shape shape, std::vector<double> values) : shape(shape), values(std::move(values)) {}
  Array(Shape shape, double value);
  /// Computes each element from its indices.
  Array(Shape shape, const std::function<double(int, int, int, int)> &element);

  /// A size of 1 broadcasts.
  double operator()(int i4, int i3, int i2, int i1) const;
  Array map(const std::function<double(double)> &function) const;
  std::vector<float> floats() const { return {values.begin(), values.end()}; }
};

/// Uniform, and exact in DLFLOAT16. The sequence starts anew in each test.
Array randomArray(Shape shape, double low = -1, double high = 1);

/// The bytes of `values`, which must be exact in `type` and not subnormal, and the way back.
std::vector<char> encodeAs(zdnn_data_types type, const std::vector<double> &values);
std::vector<double> decodeFrom(zdnn_data_types type, const void *bytes, size_t count);

zdnn_tensor_desc describe(zdnn_data_layouts layout, zdnn_data_types type,
                          std::vector<uint32_t> sizes);

struct Quantization {
  zdnn_quantized_transform_types kind;
  float scale = 1, offset = 0;
};

class Tensor {
public:
  /// These three allocate a buffer if the machine takes the shape, and leave it unfilled.
  explicit Tensor(const zdnn_tensor_desc &user);
  Tensor(const zdnn_tensor_desc &user, zdnn_concat_info info);
  Tensor(const zdnn_tensor_desc &user, Quantization quantization);

  explicit Tensor(Shape shape, zdnn_data_types type = FP32, zdnn_data_layouts layout = ZDNN_NHWC);
  /// NaN becomes NINF.
  explicit Tensor(const Array &array, zdnn_data_layouts layout = ZDNN_NHWC);
  /// Stores `array` as it is, in int8 or DLFLOAT16.
  Tensor(const Array &array, Quantization quantization);

  Tensor(const Tensor &) = delete;
  ~Tensor() { zdnn_free_ztensor_buffer(&tensor); }

  operator zdnn_ztensor *() { return &tensor; }
  zdnn_ztensor *operator->() { return &tensor; }
  uint16_t *codes() const { return static_cast<uint16_t *>(tensor.buffer); }

  /// Unstickifies a tensor whose layout has four dimensions.
  Array read() const;

  zdnn_tensor_desc user, transformed = {};

private:
  zdnn_ztensor tensor = {};
};

/// Whether each element is the correctly rounded value of the exact one.
testing::AssertionResult isRounded(const Array &actual, const Array &exact);
/// Whether each element is the rounding of a value within `slack` of the exact one. The slack is
/// absolute, plus one part in a million for f32 arithmetic.
testing::AssertionResult isClose(const Array &actual, const Array &exact, double slack = 0);

/// Simulates a z16 or a z17 on this thread for the object's lifetime.
class OnMachine {
public:
  explicit OnMachine(uint32_t level) : previous(zdnn_sim_set_thread_level(level)) {}
  ~OnMachine() { zdnn_sim_set_thread_level(previous); }

private:
  uint32_t previous;
};

/// Sets one of the simulator's environment variables for the object's lifetime.
class Setting {
public:
  Setting(const char *name, const char *value) : name(name) {
    setenv(name, value, /*overwrite=*/1);
    zdnn_init();
  }
  ~Setting() {
    unsetenv(name);
    zdnn_init();
  }

private:
  const char *name;
};
