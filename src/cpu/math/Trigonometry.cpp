// The circular functions and their inverses.
#include "cpu/math/Coefficients.h"
#include "cpu/math/Functions.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace stickle::cpu {
namespace {

using std::numbers::pi;

/// Up to here, f32 finds the quadrant and the angle within it.
constexpr double kLargestReducedAngle = 0x1p17;
/// pi / 2 as a sum of three f32, each the nearest to what the others leave.
constexpr double kHalfPiParts[] = {0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50};
/// For f64. The first two have so few bits that their products with a quadrant are exact.
constexpr double kLongHalfPiParts[] = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69};

Expr oddSeries(const Expr &x, const Expr &square, ArrayRef<double> coefficients) {
  return mulAdd(polynomial(square, coefficients), square * x, x);
}

/// `x`, negated where `sign` has its top bit set.
Expr flipSign(const Expr &x, const Expr &sign) {
  return (x.bits() ^ (sign & x.like(-0.0).bits())).as(x.element());
}

/// |x| as so many quarter turns, and the sine and cosine of what is left.
struct Angle {
  Expr quarters, sine, cosine;

  Expr sineAfter(const Expr &turns) const {
    return flipSign(select((turns & 1) == 0, sine, cosine), turns << (turns.bitWidth() - 2));
  }
};

Angle reduce(const Expr &x) {
  Expr a = abs(x), shifted = mulAdd(a, 2 / pi, roundingShift(a));
  Expr n = shifted - roundingShift(a), r = a;
  if (x.element().isF64()) {
    for (double part : kLongHalfPiParts)
      r = mulAdd(n, -part, r);
    Expr square = r * r;
    return {shifted.bits(),
            mulAdd(polynomial(square, inverseFactorials(3, 2, 8, -1)), -square * r, r),
            mulAdd(polynomial(square, inverseFactorials(2, 2, 8, -1)), -square, 1)};
  }
  // These products must not be rounded, which mulAdd would allow.
  for (double part : kHalfPiParts)
    r = n.apply<math::FmaOp>(Expr(-part), r);
  Expr square = r * r;
  return {shifted.bits(), oddSeries(r, square, kSin), mulAdd(polynomial(square, kCos), square, 1)};
}

/// Asks the C library about the lanes whose angle is too large, unless an approximation will do.
Expr withHugeAngles(StringRef function, const Expr &x, const Expr &usual, FastMathFlags flags) {
  if (bitEnumContainsAll(flags, FastMathFlags::afn))
    return usual;
  return withRareCase(usual, abs(x) > kLargestReducedAngle,
                      [&] { return callLibm(function, widen(x)).to(x.element()); });
}

/// asin |x| where `small`, and elsewhere half of acos |x|.
Expr arcsineOrHalfArccosine(const Expr &x, const Expr &small) {
  Expr a = abs(x), square = select(small, a * a, mulAdd(a, -0.5, 0.5));
  return oddSeries(select(small, a, sqrt(square)), square, kAsin);
}

/// The angle of a point in the first quadrant, from the ratio of its lesser coordinate to the
/// other.
Expr angleOf(const Expr &ratio, const Expr &steep) {
  Expr angle = oddSeries(ratio, ratio * ratio, kAtan);
  return select(steep, pi / 2 - angle, angle);
}

} // namespace

Expr sin(Expr x, FastMathFlags flags) {
  Angle angle = reduce(x);
  return withHugeAngles("sin", x, flipSign(angle.sineAfter(angle.quarters), x.bits()), flags);
}

Expr cos(Expr x, FastMathFlags flags) {
  Angle angle = reduce(x);
  return withHugeAngles("cos", x, angle.sineAfter(angle.quarters + 1), flags);
}

Expr tan(Expr x, FastMathFlags flags) {
  Angle angle = reduce(x);
  Expr ratio = angle.sineAfter(angle.quarters) / angle.sineAfter(angle.quarters + 1);
  return withHugeAngles("tan", x, flipSign(ratio, x.bits()), flags);
}

Expr asin(Expr x) {
  Expr small = abs(x) <= 0.5, angle = arcsineOrHalfArccosine(x, small);
  return copySign(select(small, angle, mulAdd(angle, -2, pi / 2)), x);
}

Expr acos(Expr x) {
  Expr small = abs(x) <= 0.5, angle = copySign(arcsineOrHalfArccosine(x, small), x);
  return select(small, pi / 2 - angle, mulAdd(angle, 2, select(x < 0, pi, x.like(0))));
}

Expr atan(Expr x) {
  Expr a = abs(x), steep = a > 1;
  return copySign(angleOf(select(steep, 1 / a, a), steep), x);
}

Expr atan2(Expr y, Expr x) {
  Expr rise = abs(y), run = abs(x), steep = rise > run;
  Expr ratio = select(steep, run, rise) / select(steep, rise, run);
  // Two zeros or two infinities have no quotient, but do have an angle.
  Expr angle = angleOf(select(rise == run, select(run == 0, run, 1), ratio), steep);
  return copySign(select(x.bits() < 0, pi - angle, angle), y);
}

} // namespace stickle::cpu
