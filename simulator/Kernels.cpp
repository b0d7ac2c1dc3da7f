// One set of kernels, for the instructions that this file is compiled with. It is the only user of
// Eigen.
#include "simulator/Kernels.h"

#ifdef STICKLE_SIM_AVX2
// The linker would otherwise merge the two builds' template instances, which differ.
#define Eigen EigenAvx2
#define KERNEL_SET kAvx2Kernels
#else
#define KERNEL_SET kBaselineKernels
#endif

#include <Eigen/Core>

namespace stickle::sim {
namespace {

using nnpa::DLFloat16;
using Block = Eigen::Array<float, 8, 1>;
using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

void decode(const DLFloat16 *codes, int64_t count, float *values) {
  for (int64_t i = 0; i < count; ++i)
    values[i] = nnpa::toFloat(codes[i]);
}

bool encode(const float *values, int64_t count, DLFloat16 *codes) {
  uint16_t ninf = 0;
  for (int64_t i = 0; i < count; ++i) {
    codes[i] = nnpa::toDLFloat16(values[i]);
    ninf |= static_cast<uint16_t>(nnpa::isNinf(codes[i]));
  }
  return ninf != 0;
}

float fromHalf(uint16_t bits) { return Eigen::numext::bit_cast<Eigen::half>(bits); }

uint16_t toHalf(float value) { return Eigen::numext::bit_cast<uint16_t>(Eigen::half(value)); }

/// exp(60) and its inverse lie far outside DLFLOAT16, even times its largest value. Stopping there
/// keeps a masked softmax clear of subnormal floats, which are slow.
constexpr float kExponentLimit = 60;

/// Left to itself, Eigen would take a misaligned start and the tail through scalar code that rounds
/// differently, and a result would depend on where its operand lies.
template <typename Function> void mapBlocks(float *values, int64_t count, Function function) {
  constexpr int64_t kLength = Block::SizeAtCompileTime;
  for (; count >= kLength; count -= kLength, values += kLength)
    Block::Map(values) = function(Block::Map(values));
  Block rest = Block::Zero();
  std::copy_n(values, count, rest.data());
  std::copy_n(function(rest).data(), count, values);
}

void exp(float *values, int64_t count) {
  mapBlocks(values, count, [](const Block &x) -> Block { return x.max(-kExponentLimit).exp(); });
}

void tanh(float *values, int64_t count) {
  mapBlocks(values, count, [](const Block &x) -> Block { return x.tanh(); });
}

void sigmoid(float *values, int64_t count) {
  mapBlocks(values, count, [](const Block &x) -> Block {
    return (1 + (-x).max(-kExponentLimit).min(kExponentLimit).exp()).inverse();
  });
}

void multiplyAdd(int64_t rows, int64_t depth, int64_t columns, const float *left,
                 const float *right, float *sums) {
  Eigen::Map<Matrix>(sums, rows, columns).noalias() +=
      Eigen::Map<const Matrix>(left, rows, depth) * Eigen::Map<const Matrix>(right, depth, columns);
}

} // namespace

const Kernels KERNEL_SET = {decode, encode, fromHalf, toHalf, exp, tanh, sigmoid, multiplyAdd};

} // namespace stickle::sim
