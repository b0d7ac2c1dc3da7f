// exp and its relatives. Each writes its argument as n ln 2 + r, with a small r for a polynomial
// and an integer n that goes into the exponent field.
#include "cpu/math/Coefficients.h"
#include "cpu/math/Functions.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace stickle::cpu {
namespace {

using namespace std::numbers;

/// ln 2 in two parts. The first has so few bits that its product with n is exact.
constexpr double kLn2High = 0x1.63p-1, kLn2Low = ln2 - kLn2High;
constexpr double kLongLn2High = 0x1.62e42feep-1, kLongLn2Low = 0x1.a39ef35793c76p-33;
/// The arguments at which n reaches the exponents of zero and of infinity.
constexpr double kExpUnderflow = -88, kExpOverflow = 89;
/// Beyond these, e^x is zero or infinity in f64.
constexpr double kLongExpUnderflow = -746, kLongExpOverflow = 710;
/// Below this, e^x - 1 is -1 even in f64.
constexpr double kExpNegligible = -40;

/// An integer n, held in the low bits of a float so that one shift makes 2^n of it.
class Exponent {
public:
  /// The integer nearest to `x * factor`.
  Exponent(const Expr &x, double factor)
      : bias(x.element().isF64() ? 1023 : 127), zero(roundingShift(x) + bias),
        shifted(factor == 1 ? x + zero : mulAdd(x, factor, zero)) {}

  Expr value() const { return shifted - zero; }
  /// In f32, this is zero for -127 and infinity for 128.
  Expr power() const { return powerOf(shifted); }
  /// Passes `compute` a finite 2^n, and doubles its answer if that had to be 2^127 for 2^128.
  Expr withFinitePower(function_ref<Expr(const Expr &)> compute) const {
    Expr capped = atMost(shifted, zero + bias);
    Expr answer = compute(powerOf(capped));
    return mulAdd(answer, shifted - capped, answer);
  }

private:
  static Expr powerOf(const Expr &n) { return (n.bits() << fractionBits(n)).as(n.element()); }

  double bias, zero;
  Expr shifted;
};

/// e^x as 2^n e^r.
struct Exponential {
  explicit Exponential(const Expr &x) : n(x, log2e), r(remainder(x, n.value())) {}

  Expr fraction() const { return excess() + 1; }
  /// `power` e^r - 1, without cancellation.
  Expr minusOne(const Expr &power) const { return mulAdd(excess(), power, power - 1); }
  Expr minusOne() const { return minusOne(n.power()); }

  /// e^r - 1. The terms go in pairs, since the CPU would wait on one long chain of them.
  Expr excess() const {
    SmallVector<double> terms =
        r.element().isF64() ? inverseFactorials(2, 1, 12) : llvm::to_vector_of<double>(kExp);
    auto takePair = [&] {
      Expr last = terms.pop_back_val();
      return terms.size() % 2 ? mulAdd(r, last, terms.pop_back_val()) : last;
    };
    Expr square = r * r, sum = takePair();
    while (!terms.empty())
      sum = mulAdd(square, sum, takePair());
    return mulAdd(square, sum, r);
  }

  static Expr remainder(const Expr &x, const Expr &n) {
    if (x.element().isF64())
      return mulAdd(n, -kLongLn2Low, mulAdd(n, -kLongLn2High, x));
    return mulAdd(n, -kLn2Low, mulAdd(n, -kLn2High, x));
  }

  Exponent n;
  Expr r;
};

Expr exp2Fraction(const Expr &r, ArrayRef<double> coefficients) {
  return mulAdd(polynomial(r, coefficients), r, 1);
}

Expr onePlusExp(const Expr &x) {
  if (x.element().isF64())
    return 1 + x.apply<math::ExpOp>();
  Exponential e(clamp(x, kExpUnderflow, kExpOverflow));
  return mulAdd(e.fraction(), e.n.power(), 1);
}

/// Mends `usual`, which is `2^(x * factor)`, where that is denormal: from 2^-151 to 2^-126.
Expr withDenormals(const Expr &usual, const Expr &x, double factor, FastMathFlags flags) {
  if (bitEnumContainsAll(flags, FastMathFlags::afn))
    return usual;
  return withRareCase(usual, abs(x + 138.5 / factor) < 12.6 / factor,
                      [&] { return narrow(wideExp2(widen(x) * factor)); });
}

/// erfc of an f64 from 0 to 11, to about 30 bits.
Expr wideErfc(const Expr &a) {
  Expr t = 2 / (2 + a);
  return wideExp2(a * a * -log2e) * t * polynomial(t, kWideErfc);
}

Expr wideSigmoid(const Expr &x) { return 1 / (1 + wideExp2(x * -log2e)); }

/// (1 + tanh(u)) / 2 is the sigmoid of 2u. This is -2u.
Expr tanhGeluExponent(const Expr &x) {
  constexpr double kSlope = -2 * sqrt2 * inv_sqrtpi;
  return x * mulAdd(x * x, kSlope * 0.044715, kSlope);
}

} // namespace

Expr exp(Expr x, FastMathFlags flags) {
  if (x.element().isF64()) {
    // In two factors, 2^n reaches both the denormal numbers and infinity.
    Exponential e(clamp(x, kLongExpUnderflow, kLongExpOverflow));
    Exponent half(e.n.value(), 0.5);
    return e.fraction() * half.power() * Exponent(e.n.value() - half.value(), 1).power();
  }
  Exponential e(clamp(x, kExpUnderflow, kExpOverflow));
  // This is a step of a softmax, whose other steps need the registers that one chain leaves free.
  if (bitEnumContainsAll(flags, FastMathFlags::afn)) {
    Expr fraction = mulAdd(mulAdd(polynomial(e.r, kExp), e.r, 1), e.r, 1);
    return {x.builder(), arith::MulFOp::create(x.builder(), Value(fraction), Value(e.n.power()),
                                               FastMathFlags::contract)};
  }
  Expr usual =
      e.n.withFinitePower([&](const Expr &power) { return mulAdd(e.excess(), power, power); });
  return withDenormals(usual, x, log2e, flags);
}

Expr expm1(Expr x) {
  Exponential e(clamp(x, kExpNegligible, x.element().isF64() ? kLongExpOverflow : kExpOverflow));
  return copySign(e.n.withFinitePower([&](const Expr &power) { return e.minusOne(power); }), x);
}

Expr exp2(Expr x, FastMathFlags flags) {
  Expr bounded = clamp(x, -127, 128);
  Exponent n(bounded, 1);
  Expr usual = n.withFinitePower(
      [&](const Expr &power) { return exp2Fraction(bounded - n.value(), kExp2) * power; });
  return withDenormals(usual, x, 1, flags);
}

Expr wideExp2(const Expr &x) {
  Expr bounded = clamp(x, -256, 256);
  Exponent n(bounded, 1);
  return exp2Fraction(bounded - n.value(), kWideExp2) * n.power();
}

Expr sinh(Expr x) {
  Expr e = wideExp2(widen(x) * log2e);
  return select(abs(x) < 0x1p-12, x, narrow((e - 1 / e) * 0.5));
}

Expr cosh(Expr x) {
  Expr e = wideExp2(widen(x) * log2e);
  return narrow((e + 1 / e) * 0.5);
}

Expr tanh(Expr x) {
  Expr grown = Exponential(atMost(abs(x), x.element().isF64() ? 20 : 10) * 2).minusOne();
  return copySign(grown / (grown + 2), x);
}

Expr erf(Expr x) {
  Expr a = atMost(abs(x), 4);
  return copySign(Exponential(-mulAdd(polynomial(a, kErf), a, a)).minusOne(), x);
}

Expr erfc(Expr x) {
  Expr tail = narrow(wideErfc(widen(atMost(abs(x), 11))));
  return select(x < 0, 2 - tail, tail);
}

Expr sigmoid(Expr x) { return 1 / onePlusExp(-x); }

/// max(x, 0) - |x| Φ(-|x|), which needs no division. Past 6, the second term is under 6e-9.
Expr gelu(Expr x) {
  if (x.element().isF64())
    return x * 0.5 * (x * (-1 / sqrt2)).apply<math::ErfcOp>();
  Expr a = abs(x);
  a = select(a < 6, a, 0);
  Expr logTail = mulAdd(polynomial(a, kNormalTail), a, -1);
  Exponent n(logTail, 1);
  return mulAdd(-(a * n.power()), exp2Fraction(logTail - n.value(), kExp2), atLeast(x, 0));
}

Expr tanhGelu(Expr x) { return x / onePlusExp(tanhGeluExponent(x)); }

Expr strictSigmoid(Expr x) { return narrow(wideSigmoid(widen(x))); }

Expr strictGelu(Expr x) {
  Expr tail = wideErfc(atMost(widen(abs(x)) * (1 / sqrt2), 11)) * 0.5;
  return narrow(widen(atLeast(x, -16)) * select(x < 0, tail, 1 - tail));
}

Expr strictTanhGelu(Expr x) {
  Expr wide = widen(atLeast(x, -16));
  return narrow(wide * wideSigmoid(-tanhGeluExponent(wide)));
}

} // namespace stickle::cpu
