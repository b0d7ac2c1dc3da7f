#include "ir/Expr.h"

#include "ir/Constants.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace stickle::nn {
namespace {

using arith::CmpFPredicate;
using arith::CmpIPredicate;

template <typename FloatOp, typename IntegerOp = FloatOp>
Expr binary(const Expr &a, const Expr &b) {
  Expr first = Expr::typedOf(a, b).like(a);
  return first.isFloat() ? first.apply<FloatOp>(b) : first.apply<IntegerOp>(b);
}

Expr compare(CmpFPredicate ofFloats, CmpIPredicate ofIntegers, const Expr &a, const Expr &b) {
  const Expr &typed = Expr::typedOf(a, b);
  ImplicitLocOpBuilder &builder = typed.builder();
  Value lhs = typed.like(a), rhs = typed.like(b);
  if (typed.isFloat())
    return {builder, arith::CmpFOp::create(builder, ofFloats, lhs, rhs)};
  return {builder, arith::CmpIOp::create(builder, ofIntegers, lhs, rhs)};
}

} // namespace

Type Expr::element() const { return getElementTypeOrSelf(type()); }

unsigned Expr::bitWidth() const {
  return element().isIndex() ? 64 : element().getIntOrFloatBitWidth();
}

Type Expr::withElement(Type element) const {
  auto shaped = dyn_cast<ShapedType>(type());
  return shaped ? shaped.clone(element) : element;
}

Expr Expr::like(const Expr &other) const {
  if (other.owner)
    return other;
  const auto *whole = std::get_if<int64_t>(&other.content);
  TypedAttr number;
  if (isFloat())
    number = FloatAttr::get(element(), whole ? double(*whole) : std::get<double>(other.content));
  else
    number = IntegerAttr::get(element(),
                              APInt(bitWidth(), *whole, /*isSigned=*/true, /*implicitTrunc=*/true));
  return {*owner, splatConstant(*owner, type(), number)};
}

Expr Expr::convert(Type target, bool isUnsigned) const {
  if (target == element())
    return *this;
  if (isFloat() && isa<FloatType>(target) && target.getIntOrFloatBitWidth() == bitWidth())
    return to(owner->getF32Type()).to(target);
  if (isFloat() ? target.isIndex() : element().isIndex() && isa<FloatType>(target))
    return to(owner->getI64Type()).to(target);
  Type type = withElement(target);
  Value value = *this;
  isUnsigned |= bitWidth() == 1;
  auto cast = [&]<typename Signed, typename Unsigned = Signed>() -> Expr {
    if (isUnsigned)
      return {*owner, Unsigned::create(*owner, type, value)};
    return {*owner, Signed::create(*owner, type, value)};
  };
  if (target.isIndex() || element().isIndex())
    return cast.operator()<arith::IndexCastOp, arith::IndexCastUIOp>();
  if (isFloat() != isa<FloatType>(target))
    return isFloat() ? cast.operator()<arith::FPToSIOp, arith::FPToUIOp>()
                     : cast.operator()<arith::SIToFPOp, arith::UIToFPOp>();
  if (target.getIntOrFloatBitWidth() < bitWidth())
    return isFloat() ? cast.operator()<arith::TruncFOp>() : cast.operator()<arith::TruncIOp>();
  return isFloat() ? cast.operator()<arith::ExtFOp>()
                   : cast.operator()<arith::ExtSIOp, arith::ExtUIOp>();
}

Expr Expr::to(Type element) const { return convert(element, /*isUnsigned=*/false); }
Expr Expr::toUnsigned(Type element) const { return convert(element, /*isUnsigned=*/true); }

Expr Expr::as(Type element) const {
  return {*owner, owner->createOrFold<arith::BitcastOp>(withElement(element), Value(*this))};
}

Expr operator+(const Expr &a, const Expr &b) { return binary<arith::AddFOp, arith::AddIOp>(a, b); }
Expr operator-(const Expr &a, const Expr &b) { return binary<arith::SubFOp, arith::SubIOp>(a, b); }
Expr operator*(const Expr &a, const Expr &b) { return binary<arith::MulFOp, arith::MulIOp>(a, b); }
Expr operator/(const Expr &a, const Expr &b) { return binary<arith::DivFOp, arith::DivSIOp>(a, b); }
Expr operator-(const Expr &a) { return a.isFloat() ? a.apply<arith::NegFOp>() : 0 - a; }
Expr operator&(const Expr &a, const Expr &b) { return binary<arith::AndIOp>(a, b); }
Expr operator|(const Expr &a, const Expr &b) { return binary<arith::OrIOp>(a, b); }
Expr operator^(const Expr &a, const Expr &b) { return binary<arith::XOrIOp>(a, b); }
Expr operator~(const Expr &a) { return a ^ -1; }
Expr operator<<(const Expr &a, const Expr &b) { return binary<arith::ShLIOp>(a, b); }
Expr operator>>(const Expr &a, const Expr &b) { return binary<arith::ShRSIOp>(a, b); }

Expr operator==(const Expr &a, const Expr &b) {
  return compare(CmpFPredicate::OEQ, CmpIPredicate::eq, a, b);
}
Expr operator!=(const Expr &a, const Expr &b) {
  return compare(CmpFPredicate::UNE, CmpIPredicate::ne, a, b);
}
Expr operator<(const Expr &a, const Expr &b) {
  return compare(CmpFPredicate::OLT, CmpIPredicate::slt, a, b);
}
Expr operator<=(const Expr &a, const Expr &b) {
  return compare(CmpFPredicate::OLE, CmpIPredicate::sle, a, b);
}
Expr operator>(const Expr &a, const Expr &b) {
  return compare(CmpFPredicate::OGT, CmpIPredicate::sgt, a, b);
}
Expr operator>=(const Expr &a, const Expr &b) {
  return compare(CmpFPredicate::OGE, CmpIPredicate::sge, a, b);
}

Expr select(const Expr &condition, const Expr &ifTrue, const Expr &ifFalse) {
  const Expr &typed = Expr::typedOf(ifTrue, ifFalse);
  return condition.apply<arith::SelectOp>(typed.like(ifTrue), typed.like(ifFalse));
}

Expr abs(const Expr &x) { return x.isFloat() ? x.apply<math::AbsFOp>() : x.apply<math::AbsIOp>(); }
Expr isNan(const Expr &x) { return compare(CmpFPredicate::UNO, CmpIPredicate::ne, x, x); }

// On floats, this comparison and choice are one instruction of x86; arith.minimumf is five.
Expr atMost(const Expr &x, const Expr &bound) {
  return x.isFloat() ? select(x > bound, bound, x) : x.apply<arith::MinSIOp>(bound);
}
Expr atLeast(const Expr &x, const Expr &bound) {
  return x.isFloat() ? select(x < bound, bound, x) : x.apply<arith::MaxSIOp>(bound);
}
Expr clamp(const Expr &x, const Expr &low, const Expr &high) {
  return atMost(atLeast(x, low), high);
}

} // namespace stickle::nn
