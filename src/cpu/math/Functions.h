// The elementary functions of f32 lanes, each within 4 ulps with or without fused multiply-adds.
//
// Those that networks spend time in work in f32. The rest are their textbook formulas in f64, whose
// spare digits and range make up for cancellation and overflow. The commonest also take f64 lanes,
// as ExpandMath.cpp lists.
#pragma once

#include "ir/Expr.h"
#include "ir/RareCase.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <limits>

namespace stickle::cpu {

using arith::FastMathFlags;
using nn::Expr;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Primitives.cpp

/// `a * b + c`, in one rounding where that is no slower than two.
Expr mulAdd(const Expr &a, const Expr &b, const Expr &c);
Expr polynomial(const Expr &x, ArrayRef<double> coefficients);
/// The coefficients `sign^k / (first + step k)!` of a Taylor series, for k below `count`.
SmallVector<double> inverseFactorials(int first, int step, int count, double sign = 1);
Expr copySign(const Expr &magnitude, const Expr &sign);
Expr sqrt(const Expr &x);
Expr widen(const Expr &x);
Expr narrow(const Expr &x);
unsigned fractionBits(const Expr &x);
/// Adding this to a small number rounds it to an integer, and leaves that in the lowest bits.
double roundingShift(const Expr &x);
/// Calls a function of the C library on each lane of f64 arguments.
Expr callLibm(StringRef name, ArrayRef<Expr> arguments);

Expr roundEven(Expr x);
Expr round(Expr x);
Expr floor(Expr x);
Expr ceil(Expr x);
Expr trunc(Expr x);
/// Exact, as in C.
Expr fmod(const Expr &x, const Expr &y);

// Exponentials.cpp

/// With `afn`, a denormal result may be flushed to zero, which is a little quicker.
Expr exp(Expr x, FastMathFlags flags);
Expr exp2(Expr x, FastMathFlags flags);
Expr expm1(Expr x);
Expr sinh(Expr x);
Expr cosh(Expr x);
Expr tanh(Expr x);
Expr erf(Expr x);
Expr erfc(Expr x);
/// These three take f64 too.
Expr sigmoid(Expr x);
Expr gelu(Expr x);
Expr tanhGelu(Expr x);
/// The same three, of f32, right to the last bits even where they are next to nothing.
Expr strictSigmoid(Expr x);
Expr strictGelu(Expr x);
Expr strictTanhGelu(Expr x);
/// Of f64, to about 30 bits, and only as far as twice the exponents of f32.
Expr wideExp2(const Expr &x);

// Logarithms.cpp

Expr log(Expr x, FastMathFlags flags);
Expr log2(Expr x, FastMathFlags flags);
Expr log10(Expr x);
Expr log1p(Expr x);
Expr asinh(Expr x);
Expr acosh(Expr x);
Expr atanh(Expr x);
Expr cbrt(Expr x);
/// `y` is a float or an integer. `x` may be f64.
Expr pow(const Expr &x, const Expr &y);
Expr integerPow(const Expr &x, const Expr &y);

// Trigonometry.cpp

Expr sin(Expr x, FastMathFlags flags);
Expr cos(Expr x, FastMathFlags flags);
Expr tan(Expr x, FastMathFlags flags);
Expr asin(Expr x);
Expr acos(Expr x);
Expr atan(Expr x);
Expr atan2(Expr y, Expr x);

// NarrowFloats.cpp

/// Any float of under 32 bits as an f32, in integer arithmetic.
Expr decode(const Expr &x);
/// An f32 or f64 rounded to the nearest `type`, ties to even. What is too large becomes infinity,
/// or failing that NaN, or failing that the largest number.
Expr encode(const Expr &x, FloatType type);

} // namespace stickle::cpu
