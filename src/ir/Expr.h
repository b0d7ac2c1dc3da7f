// Arithmetic written as arithmetic: `select(x < 0, x * slope, x)` builds the ops that it reads as.
#pragma once

#include "Mlir.h"

#include <concepts>
#include <variant>

namespace stickle::nn {

/// A scalar or a vector, of floats or signed integers; or a number, which takes the type of
/// whatever it is combined with. The builder must outlive it.
class Expr {
public:
  Expr(ImplicitLocOpBuilder &builder, Value value) : owner(&builder), content(value) {}
  Expr(std::integral auto number) : content(static_cast<int64_t>(number)) {}
  Expr(double number) : content(number) {}

  operator Value() const { return std::get<Value>(content); }
  ImplicitLocOpBuilder &builder() const { return *owner; }
  Type type() const { return Value(*this).getType(); }
  Type element() const;
  unsigned bitWidth() const;
  bool isFloat() const { return isa<FloatType>(element()); }

  /// `other`, which gets this type if it is a number.
  Expr like(const Expr &other) const;
  /// An op of this and further operands.
  template <typename Op, typename... Rest> Expr apply(const Rest &...rest) const {
    return {*owner, Op::create(*owner, Value(*this), Value(like(rest))...)};
  }

  /// The same number in another type, as C converts it. An `i1` is 0 or 1.
  Expr to(Type element) const;
  /// Likewise, with integers on either side taken as unsigned.
  Expr toUnsigned(Type element) const;
  /// The same bits in another type of equal width.
  Expr as(Type element) const;
  Expr bits() const { return as(owner->getIntegerType(bitWidth())); }

  /// The first of the two that is not a number.
  static Expr typedOf(const Expr &a, const Expr &b) { return a.owner ? a : b; }

private:
  Type withElement(Type element) const;
  Expr convert(Type element, bool isUnsigned) const;

  ImplicitLocOpBuilder *owner = nullptr;
  std::variant<Value, int64_t, double> content;
};

Expr operator+(const Expr &a, const Expr &b);
Expr operator-(const Expr &a, const Expr &b);
Expr operator*(const Expr &a, const Expr &b);
Expr operator/(const Expr &a, const Expr &b);
Expr operator-(const Expr &a);
Expr operator&(const Expr &a, const Expr &b);
Expr operator|(const Expr &a, const Expr &b);
Expr operator^(const Expr &a, const Expr &b);
Expr operator~(const Expr &a);
Expr operator<<(const Expr &a, const Expr &b);
Expr operator>>(const Expr &a, const Expr &b);

/// As in C, a NaN makes `!=` true and the others false.
Expr operator==(const Expr &a, const Expr &b);
Expr operator!=(const Expr &a, const Expr &b);
Expr operator<(const Expr &a, const Expr &b);
Expr operator<=(const Expr &a, const Expr &b);
Expr operator>(const Expr &a, const Expr &b);
Expr operator>=(const Expr &a, const Expr &b);

Expr select(const Expr &condition, const Expr &ifTrue, const Expr &ifFalse);
Expr abs(const Expr &x);
Expr isNan(const Expr &x);
/// A NaN in `x` stays.
Expr atMost(const Expr &x, const Expr &bound);
Expr atLeast(const Expr &x, const Expr &bound);
Expr clamp(const Expr &x, const Expr &low, const Expr &high);

} // namespace stickle::nn
