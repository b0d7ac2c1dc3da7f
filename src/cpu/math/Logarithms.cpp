// log and its relatives, and powers. A logarithm's argument is split into 2^n m, with m near 1.
#include "cpu/math/Coefficients.h"
#include "cpu/math/Functions.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

#include <cmath>
#include <numbers>

namespace stickle::cpu {
namespace {

using namespace std::numbers;

struct Split {
  /// The mantissa is in [2/3, 4/3).
  Expr exponent, mantissa;
};

/// Of a positive normal number.
Split split(const Expr &x) {
  Expr bits = x.bits();
  Expr exponent = (bits - x.like(2.0 / 3).bits()) >> fractionBits(x);
  // Few CPUs convert lanes of 64-bit integers.
  return {exponent.to(x.builder().getI32Type()).to(x.element()),
          (bits - (exponent << fractionBits(x))).as(x.element())};
}

Expr logNearOne(const Expr &mantissa) {
  Expr f = mantissa - 1;
  if (!f.element().isF64())
    return mulAdd(polynomial(f, kLog), f * f, f);
  // The series of 2 atanh(s), whose first term 2s is f - sf.
  SmallVector<double> series;
  for (int power = 3; power <= 23; power += 2)
    series.push_back(2.0 / power);
  Expr s = f / (mantissa + 1), square = s * s;
  return mulAdd(s, mulAdd(polynomial(square, series), square, -f), f);
}

/// `logarithm` if `x` is positive and finite, else what C gives.
Expr withSpecialCases(const Expr &x, const Expr &logarithm) {
  Expr special = select(x == 0, -kInfinity, select(x < 0, kNan, x));
  return select((x > 0) & (x < kInfinity), logarithm, special);
}

/// `combine` makes the logarithm from the exponent and the natural logarithm of the mantissa.
Expr logarithm(const Expr &x, FastMathFlags flags,
               function_ref<Expr(const Expr &, const Expr &)> combine) {
  Split parts = split(x);
  Expr unusual = x < (x.element().isF64() ? 0x1p-1022 : 0x1p-126);
  if (!bitEnumContainsAll(flags, FastMathFlags::nnan | FastMathFlags::ninf))
    unusual = unusual | ~(x < kInfinity);
  return withRareCase(combine(parts.exponent, logNearOne(parts.mantissa)), unusual, [&] {
    Split scaled = split(x * std::ldexp(1, fractionBits(x)));
    return withSpecialCases(
        x, combine(scaled.exponent - fractionBits(x), logNearOne(scaled.mantissa)));
  });
}

/// Of f64, to about 35 bits.
Expr wideLog2(const Expr &x) {
  auto [exponent, mantissa] = split(x);
  Expr s = (mantissa - 1) / (mantissa + 1);
  return withSpecialCases(x, mulAdd(polynomial(s * s, kWideLog2), s, exponent));
}

/// For a function that starts out as the identity, and is the logarithm of `argument`.
Expr logUnlessTiny(const Expr &x, const Expr &argument, double factor = 1) {
  return select(abs(x) < 0x1p-25, x, narrow(wideLog2(argument) * (ln2 * factor)));
}

std::optional<double> constantOf(Value value) {
  while (isa_and_present<vector::BroadcastOp, arith::ExtFOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  if (APFloat real(0.0); matchPattern(value, m_ConstantFloat(&real)))
    return real.convertToDouble();
  if (APInt whole; matchPattern(value, m_ConstantInt(&whole)))
    return whole.signedRoundToDouble();
  return std::nullopt;
}

Expr repeatedProduct(const Expr &x, unsigned count) {
  if (count <= 1)
    return count ? x : x.like(1);
  Expr half = repeatedProduct(x, count / 2);
  return count % 2 ? half * half * x : half * half;
}

/// The powers that products and square roots give within 4 ulps.
std::optional<Expr> simplePower(const Expr &x, double y) {
  if (std::abs(y) == 0.5) {
    Expr root = select(x == -kInfinity, kInfinity, abs(sqrt(x)));
    return y > 0 ? root : 1 / root;
  }
  if (y != std::trunc(y))
    return std::nullopt;
  if (y >= -1 && y <= 4)
    return y < 0 ? 1 / x : repeatedProduct(x, y);
  if (std::abs(y) > 64 || x.element().isF64())
    return std::nullopt;
  return narrow(repeatedProduct(y < 0 ? 1 / widen(x) : widen(x), std::abs(y)));
}

Expr isInteger(const Expr &x) { return x.apply<math::FloorOp>() == x; }

} // namespace

Expr log(Expr x, FastMathFlags flags) {
  return logarithm(x, flags, [](const Expr &n, const Expr &rest) { return mulAdd(n, ln2, rest); });
}

Expr log2(Expr x, FastMathFlags flags) {
  return logarithm(x, flags,
                   [](const Expr &n, const Expr &rest) { return mulAdd(rest, log2e, n); });
}

Expr log10(Expr x) { return narrow(wideLog2(widen(x)) * (ln2 / ln10)); }

Expr log1p(Expr x) {
  if (!x.element().isF64())
    return logUnlessTiny(x, 1 + widen(x));
  // What the sum rounds away, times the logarithm's slope.
  Expr sum = 1 + x, lost = select((sum > 0) & (sum < kInfinity), (x - (sum - 1)) / sum, 0);
  return select(sum == 1, x, log(sum, FastMathFlags::none) + lost);
}

Expr atanh(Expr x) { return logUnlessTiny(x, (1 + widen(x)) / (1 - widen(x)), 0.5); }

Expr asinh(Expr x) {
  Expr a = widen(abs(x));
  return copySign(logUnlessTiny(x, a + sqrt(mulAdd(a, a, 1))), x);
}

Expr acosh(Expr x) {
  Expr a = widen(select(x < 1, kNan, x));
  return narrow(wideLog2(a + sqrt(mulAdd(a, a, -1))) * ln2);
}

Expr cbrt(Expr x) { return copySign(narrow(wideExp2(wideLog2(widen(abs(x))) * (1.0 / 3))), x); }

Expr pow(const Expr &x, const Expr &y) {
  if (std::optional<double> fixed = constantOf(y))
    if (std::optional<Expr> simple = simplePower(x, *fixed))
      return *simple;
  if (x.element().isF64() && y.isFloat())
    return callLibm("pow", {x, y});

  Expr a = abs(x), power = widen(y);
  Expr result = x.element().isF64() ? callLibm("pow", {a, power})
                                    : narrow(wideExp2(wideLog2(widen(a)) * power));
  result = select((y == 0) | (x == 1), 1, result);
  if (!y.isFloat())
    return select((y & 1) != 0, copySign(result, x), result);

  Expr whole = isInteger(y);
  result = select(whole & (a == 1), 1, result);
  result = select(whole & ~isInteger(y * 0.5), copySign(result, x), result);
  return select(~whole & (x < 0) & (x > -kInfinity), kNan, result);
}

/// Squares and multiplies until no lane has a bit of its exponent left.
Expr integerPow(const Expr &x, const Expr &y) {
  ImplicitLocOpBuilder &builder = x.builder();
  // Only 1 and -1 have a reciprocal that is not truncated to 0, and theirs repeat every 2.
  Expr negative = y < 0;
  SmallVector<Value> start{select(negative & (abs(x) != 1), 0, x.like(1)), x,
                           select(negative, y & 1, y)};
  auto test = [](OpBuilder &nested, Location loc, ValueRange state) {
    ImplicitLocOpBuilder inner(loc, nested);
    scf::ConditionOp::create(inner, any(Expr(inner, state[2]) != 0), state);
  };
  auto step = [](OpBuilder &nested, Location loc, ValueRange state) {
    ImplicitLocOpBuilder inner(loc, nested);
    Expr product(inner, state[0]), square(inner, state[1]), bits(inner, state[2]);
    scf::YieldOp::create(inner, ValueRange{select((bits & 1) != 0, product * square, product),
                                           square * square, bits >> 1});
  };
  return {
      builder,
      scf::WhileOp::create(builder, ValueRange(start).getTypes(), start, test, step).getResult(0)};
}

} // namespace stickle::cpu
