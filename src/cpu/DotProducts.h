// Multiplies words that each hold two or four small integers, with the target's best instructions.
#pragma once

#include "Mlir.h"
#include "target/Target.h"

namespace stickle::cpu {

/// How a target multiplies bytes, four to a word. Weights are always signed.
struct ByteProducts {
  static std::optional<ByteProducts> of(const Target &target);

  bool isDataSigned;
  /// Whether two neighbouring products are added in 16 bits, with saturation.
  bool saturates;
};

/// Whether the products need a register on their way to the sum.
bool needsSpareRegister(const Target &target, int64_t partsPerWord);

/// Adds to each 32-bit word of `sums` the products of that word's parts in `data` and `weights`.
Value addDotProducts(ImplicitLocOpBuilder &builder, const Target &target, int64_t partsPerWord,
                     Value data, Value weights, Value sums);

/// Where products saturate, small enough weights let several words of depth be summed in 16 bits
/// before they are widened, which nearly halves the multiplications.
constexpr int64_t kMaxNarrowSteps = 4;
/// Adds the products of neighbouring bytes to 16-bit `sums`, which may be null.
Value addNarrowProducts(ImplicitLocOpBuilder &builder, const Target &target, Value data,
                        Value weights, Value sums);
/// Adds neighbouring 16-bit sums into 32 bits.
Value widenSums(ImplicitLocOpBuilder &builder, const Target &target, Value sums);

} // namespace stickle::cpu
