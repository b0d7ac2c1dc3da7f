// One number, with C++'s operators. An operation on numbers that are known while importing gives a
// known number, or a size expression; any other builds ops. So one formula serves both as the body
// of a loop and to resolve the small tensors that describe shapes. nn::Expr looks alike,
// but serves the later stages: it may be a vector, and knows neither signedness nor constants.
#pragma once

#include "import/Refusal.h"
#include "import/onnx/values/DType.h"
#include "size/Size.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <variant>

namespace stickle::onnx {

using nn::Shape;
using nn::Size;

class Scalar {
public:
  Scalar(const Size &size = 0, DType dtype = DType::Index);
  Scalar(std::integral auto number) : Scalar(Size(number)) {}
  Scalar(double number) : contents(number), type(DType::Literal) {}
  Scalar(Value value, DType dtype);
  Scalar(TypedAttr constant, DType dtype);
  /// A tensor's dimension, which is not negative whatever its expression looks like.
  static Scalar dimension(const Size &size);
  /// The extremes of a type, infinite where it has infinities.
  static Scalar lowest(DType dtype);
  static Scalar highest(DType dtype);

  DType dtype() const { return type; }
  Value value() const;
  /// Null unless this is a constant.
  TypedAttr attribute() const;
  /// An integer as an index.
  Size size() const;
  /// The value of a constant integer or bool.
  std::optional<int64_t> integer() const;
  /// The value of any constant.
  std::optional<double> real() const;
  bool isKnownNonNegative() const;

  /// Converts as C does: integers wrap, and floats round to nearest or truncate to integers.
  Scalar to(DType dtype) const;
  Scalar promoted() const { return to(type.promoted()); }
  Scalar bitcast(DType dtype) const;

  // Operands have one type, except that Index and Literal adapt and floats widen.
  friend Scalar operator+(const Scalar &lhs, const Scalar &rhs);
  friend Scalar operator-(const Scalar &lhs, const Scalar &rhs);
  friend Scalar operator*(const Scalar &lhs, const Scalar &rhs);
  friend Scalar operator/(const Scalar &lhs, const Scalar &rhs);
  /// Takes the sign of `lhs`.
  friend Scalar operator%(const Scalar &lhs, const Scalar &rhs);
  friend Scalar operator-(const Scalar &operand);
  friend Scalar operator&(const Scalar &lhs, const Scalar &rhs);
  friend Scalar operator|(const Scalar &lhs, const Scalar &rhs);
  friend Scalar operator^(const Scalar &lhs, const Scalar &rhs);
  friend Scalar operator<<(const Scalar &lhs, const Scalar &rhs);
  friend Scalar operator>>(const Scalar &lhs, const Scalar &rhs);
  friend Scalar operator==(const Scalar &lhs, const Scalar &rhs);
  friend Scalar operator<(const Scalar &lhs, const Scalar &rhs);
  friend Scalar operator<=(const Scalar &lhs, const Scalar &rhs);
  friend Scalar operator!=(const Scalar &lhs, const Scalar &rhs);
  friend Scalar operator>(const Scalar &lhs, const Scalar &rhs) { return rhs < lhs; }
  friend Scalar operator>=(const Scalar &lhs, const Scalar &rhs) { return rhs <= lhs; }
  /// Both sides are always evaluated.
  friend Scalar operator&&(const Scalar &lhs, const Scalar &rhs) { return lhs & rhs; }
  friend Scalar operator||(const Scalar &lhs, const Scalar &rhs) { return lhs | rhs; }
  friend Scalar operator!(const Scalar &operand);

  /// The expression of a signed integer, if it has one.
  const Size *expression() const {
    return type.isSigned() ? std::get_if<Size>(&contents) : nullptr;
  }

private:
  Scalar convertConstant(DType dtype) const;

  std::variant<Size, double, Value> contents;
  DType type;
  bool isDimension = false;
};

using Scalars = SmallVector<Scalar, 4>;

inline Scalar truth(bool value) { return {Size(value), DType::Bool}; }
Scalar select(const Scalar &condition, const Scalar &ifTrue, const Scalar &ifFalse);
/// These three pass NaN on.
Scalar min(const Scalar &lhs, const Scalar &rhs);
Scalar max(const Scalar &lhs, const Scalar &rhs);
Scalar clamp(const Scalar &number, const Scalar &low, const Scalar &high);
Scalar abs(const Scalar &number);
Scalar pow(const Scalar &base, const Scalar &exponent);
/// Rounds to a float type. With `saturate`, the 8-bit ones take their largest value on overflow.
Scalar toFloat(const Scalar &number, DType dtype, bool saturate);
/// The remainder that takes the sign of the divisor.
Scalar floorMod(const Scalar &dividend, const Scalar &divisor);
inline Scalar isNaN(const Scalar &number) { return number != number; } // NOLINT(*-redundant-*)

/// Applies the one-operand float op of this name.
Scalar applyFloatOp(StringRef name, const Scalar &operand);
template <typename Op> Scalar apply(const Scalar &operand) {
  return applyFloatOp(Op::getOperationName(), operand);
}
inline Scalar exp(const Scalar &number) { return apply<math::ExpOp>(number); }
inline Scalar log(const Scalar &number) { return apply<math::LogOp>(number); }
inline Scalar sqrt(const Scalar &number) { return apply<math::SqrtOp>(number); }
inline Scalar cos(const Scalar &number) { return apply<math::CosOp>(number); }
inline Scalar sin(const Scalar &number) { return apply<math::SinOp>(number); }
inline Scalar tanh(const Scalar &number) { return apply<math::TanhOp>(number); }
Scalar sigmoid(const Scalar &number);
Scalar softplus(const Scalar &number);
inline Scalar floor(const Scalar &number) { return apply<math::FloorOp>(number); }
inline Scalar ceil(const Scalar &number) { return apply<math::CeilOp>(number); }
/// Halves go to the even neighbour.
inline Scalar round(const Scalar &number) { return apply<math::RoundEvenOp>(number); }

/// Refuses the model if `condition` is known to be false, and otherwise fails any call in which it
/// is. Each `{}` in the message stands for the next of `values`.
void require(const Scalar &condition, const Twine &message, ArrayRef<Size> values = {});

} // namespace stickle::onnx
