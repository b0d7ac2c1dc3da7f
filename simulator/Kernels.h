// The loops where the time goes. Kernels.cpp is compiled once for the baseline CPU and, on x86-64,
// once more for AVX2.
#pragma once

#include "lib/nnpa/DLFloat16.h"

namespace stickle::sim {

struct Kernels {
  void (*decode)(const nnpa::DLFloat16 *codes, int64_t count, float *values);
  /// Returns whether it wrote a NINF.
  bool (*encode)(const float *values, int64_t count, nnpa::DLFloat16 *codes);

  /// IEEE binary16.
  float (*fromHalf)(uint16_t bits);
  uint16_t (*toHalf)(float value);

  /// These work in place, and keep NaN.
  void (*exp)(float *values, int64_t count);
  void (*tanh)(float *values, int64_t count);
  void (*sigmoid)(float *values, int64_t count);

  /// sums += left * right, all dense and row-major.
  void (*multiplyAdd)(int64_t rows, int64_t depth, int64_t columns, const float *left,
                      const float *right, float *sums);
};

extern const Kernels kBaselineKernels;
extern const Kernels kAvx2Kernels;

/// The fastest set that this CPU runs.
inline const Kernels &kernels() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return kAvx2Kernels;
#endif
  return kBaselineKernels;
}

} // namespace stickle::sim
