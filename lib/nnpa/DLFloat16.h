// DLFLOAT16, the accelerator's number format: a sign, 6 exponent bits with bias 31, and 9 fraction
// bits. It has no subnormals, and one code of each sign, NINF, stands for both NaN and infinity.
//
// The conversions are branch-free integer code, so loops over them vectorize. The constants are
// public because the compiler generates the same arithmetic.
#pragma once

#include <bit>
#include <cstdint>

namespace stickle::nnpa {

/// The bits of one value, in the byte order of the machine that holds it.
using DLFloat16 = uint16_t;

constexpr DLFloat16 kDLFloat16Sign = 0x8000;
/// Also the mask of the magnitude.
constexpr DLFloat16 kDLFloat16Ninf = 0x7FFF;
constexpr DLFloat16 kDLFloat16One = 0x3E00;

/// The values of 0x7FFE and 0x0001.
constexpr float kDLFloat16Max = 8573157376.0f;
constexpr float kDLFloat16MinPositive = 0x1.008p-31f;

/// How many more fraction bits a float has.
constexpr int kDLFloat16DroppedBits = 23 - 9;
/// Half of the last place kept. Added to a float's magnitude, it rounds ties away from zero.
constexpr int32_t kDLFloat16RoundingBit = 1 << (kDLFloat16DroppedBits - 1);
/// The difference between the two exponent biases, at the position of a DLFLOAT16's exponent.
constexpr int32_t kDLFloat16Rebias = (127 - 31) << 9;

constexpr bool isNinf(DLFloat16 code) { return (code & kDLFloat16Ninf) == kDLFloat16Ninf; }

/// Rounds to nearest, ties away from zero. Overflow, infinity and NaN give NINF.
constexpr DLFloat16 toDLFloat16(float value) {
  uint32_t bits = std::bit_cast<uint32_t>(value);
  uint32_t rounded = ((bits & 0x7FFFFFFF) + kDLFloat16RoundingBit) >> kDLFloat16DroppedBits;
  int32_t magnitude = static_cast<int32_t>(rounded) - kDLFloat16Rebias;
  magnitude = magnitude < 0 ? 0 : magnitude;
  magnitude = magnitude > kDLFloat16Ninf ? kDLFloat16Ninf : magnitude;
  return static_cast<DLFloat16>(magnitude | ((bits >> 16) & kDLFloat16Sign));
}

/// Clamps to the largest value first, infinities too; only NaN gives NINF.
constexpr DLFloat16 toDLFloat16Saturating(float value) {
  value = value > kDLFloat16Max ? kDLFloat16Max : value;
  value = value < -kDLFloat16Max ? -kDLFloat16Max : value;
  return toDLFloat16(value);
}

/// Exact. NINF gives NaN.
constexpr float toFloat(DLFloat16 code) {
  constexpr uint32_t kSign = 0x80000000, kQuietNan = 0x7FC00000;
  constexpr uint32_t kNinf = kDLFloat16Ninf << kDLFloat16DroppedBits;
  // Widened with its sign, so that one shift and one mask put every field in its place.
  uint32_t bits = (static_cast<int16_t>(code) << kDLFloat16DroppedBits) & (kSign | kNinf);
  uint32_t magnitude = bits & ~kSign;
  uint32_t rebias = magnitude == 0 ? 0 : kDLFloat16Rebias << kDLFloat16DroppedBits;
  return std::bit_cast<float>(magnitude == kNinf ? kQuietNan : bits + rebias);
}

/// The value that the accelerator sees in place of `value`.
constexpr float roundToDLFloat16(float value) { return toFloat(toDLFloat16(value)); }

static_assert(toFloat(0x7FFE) == kDLFloat16Max && toFloat(0x0001) == kDLFloat16MinPositive);
static_assert(toDLFloat16(1.0f) == kDLFloat16One);

} // namespace stickle::nnpa
