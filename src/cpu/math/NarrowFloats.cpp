// Conversions between f32 and the floats that a CPU lacks: bf16, the 8-, 6- and 4-bit kinds, and on
// some f16. One pair of functions serves all, from what APFloat says about the format.
#include "cpu/math/Functions.h"

#include <cmath>

namespace stickle::cpu {
namespace {

struct Format {
  explicit Format(Type type)
      : semantics(cast<FloatType>(type).getFloatSemantics()),
        fraction(APFloat::semanticsPrecision(semantics) - 1),
        leastExponent(APFloat::semanticsMinExponent(semantics)),
        signPosition(type.getIntOrFloatBitWidth() - 1), magnitudeMask(llvm::maxUIntN(signPosition)),
        largest(code(APFloat::getLargest(semantics))),
        hasInfinity(APFloat::semanticsHasInf(semantics)),
        hasNan(APFloat::semanticsHasNaN(semantics)),
        nan(hasNan ? code(APFloat::getQNaN(semantics)) : largest) {}

  static int64_t code(const APFloat &number) { return number.bitcastToAPInt().getZExtValue(); }
  /// The formats with one zero spend the other's code on NaN.
  bool hasNegativeZero() const { return nan != magnitudeMask + 1; }
  /// What to add to the exponent field when moving it into `wide`.
  int64_t rebiasTo(const Format &wide) const { return leastExponent - wide.leastExponent; }

  const llvm::fltSemantics &semantics;
  int fraction, leastExponent, signPosition;
  int64_t magnitudeMask, largest;
  bool hasInfinity, hasNan;
  int64_t nan;
};

// f8E8M0FNU is f32's exponent field alone, except that its code 0 is 2^-127.

Expr decodePowerOfTwo(const Expr &code) {
  Expr power = (code << 23).as(code.builder().getF32Type());
  return select(code == 0, 0x1p-127, select(code == 255, kNan, power));
}

Expr encodePowerOfTwo(const Expr &x) {
  Expr a = abs(narrow(x));
  Expr nearest = (atMost(a.bits(), a.like(kInfinity).bits()) + (1 << 22)) >> 23;
  return select(a < 0x1.8p-127, 0, nearest);
}

Expr encodeMagnitude(const Expr &a, const Format &from, const Format &to) {
  int dropped = from.fraction - to.fraction;
  Expr bits = a.bits();
  Expr rounded = (bits + llvm::maxUIntN(dropped - 1) + ((bits >> dropped) & 1)) >> dropped;
  if (to.leastExponent == from.leastExponent)
    return rounded;
  // Added to this, a subnormal is rounded by the hardware and lands in the lowest bits.
  Expr shift = a.like(std::ldexp(1, to.leastExponent + dropped));
  return select(a < std::ldexp(1, to.leastExponent), (a + shift).bits() - shift.bits(),
                rounded - (to.rebiasTo(from) << to.fraction));
}

Expr encodeSigned(const Expr &x, const Format &to) {
  Format from(x.element());
  Expr magnitude = encodeMagnitude(abs(x), from, to);
  // After the largest number's code comes infinity's or, without one, NaN's.
  magnitude = select(isNan(x), to.nan, atMost(magnitude, to.largest + to.hasNan));
  Expr sign = (x.bits() >> (from.signPosition - to.signPosition)) & (to.magnitudeMask + 1);
  return to.hasNegativeZero() ? magnitude | sign : select(magnitude == 0, 0, magnitude | sign);
}

} // namespace

Expr decode(const Expr &x) {
  Type f32 = x.builder().getF32Type();
  Expr code = x.bits().toUnsigned(x.builder().getI32Type());
  if (x.element().isBF16())
    return (code << 16).as(f32);
  if (isa<Float8E8M0FNUType>(x.element()))
    return decodePowerOfTwo(code);

  Format from(x.element()), to(f32);
  Expr magnitude = code & from.magnitudeMask;
  Expr normal = (magnitude << (to.fraction - from.fraction)) + (from.rebiasTo(to) << to.fraction);
  Expr subnormal = magnitude.to(f32) * std::ldexp(1, from.leastExponent - from.fraction);
  Expr value = select(magnitude < (1 << from.fraction), subnormal, normal.as(f32));
  if (from.hasNan)
    value =
        select(from.hasNegativeZero() ? magnitude > from.largest : code == from.nan, kNan, value);
  if (from.hasInfinity)
    value = select(magnitude == from.largest + 1, kInfinity, value);
  return copySign(value, (code << (to.signPosition - from.signPosition)).as(f32));
}

Expr encode(const Expr &x, FloatType type) {
  Expr code = isa<Float8E8M0FNUType>(type) ? encodePowerOfTwo(x) : encodeSigned(x, Format(type));
  return code.to(x.builder().getIntegerType(type.getWidth())).as(type);
}

} // namespace stickle::cpu
