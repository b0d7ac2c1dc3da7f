// Scalar's operators. Each picks the op for its operands' type, unless size expressions decide it.
#include "import/onnx/values/Scalar.h"

#include "dialect/nn/Ops.h"

namespace stickle::onnx {
namespace {

DType expectFloat(DType dtype) {
  if (!dtype.isFloat())
    refuse("expected floats, but found {0}", dtype.name());
  return dtype;
}

DType commonDType(DType lhs, DType rhs) {
  if (lhs == rhs)
    return lhs;
  if (lhs == DType::Index || rhs == DType::Index)
    return (lhs == DType::Index ? rhs : lhs).stored();
  if (lhs == DType::Literal || rhs == DType::Literal)
    return expectFloat(lhs == DType::Literal ? rhs : lhs).promoted();
  if (!lhs.isFloat() || !rhs.isFloat())
    refuse("cannot combine {0} with {1}", lhs.name(), rhs.name());
  return lhs == DType::Float64 || rhs == DType::Float64 ? DType::Float64 : DType::Float32;
}

DType expectNumbers(DType dtype) {
  if (dtype == DType::String)
    refuse("expected numbers, but found strings");
  return dtype;
}

/// Two operands in the type that their operation is done in.
struct Operands {
  Operands(const Scalar &left, const Scalar &right)
      : dtype(expectNumbers(commonDType(left.dtype(), right.dtype())).promoted()),
        lhs(left.to(dtype)), rhs(right.to(dtype)) {}

  bool areExpressions() const { return lhs.expression() && rhs.expression(); }
  bool areSizes() const {
    return areExpressions() && lhs.isKnownNonNegative() && rhs.isKnownNonNegative();
  }

  /// An expression that is not negative if neither operand is.
  Scalar keepingSign(const Size &result) const {
    if (areSizes() && !result.constant())
      return Scalar::dimension(result).to(dtype);
    return {result, dtype};
  }

  template <typename Op> Scalar apply() const {
    Value left = lhs.value(), right = rhs.value();
    return {builder().createOrFold<Op>(left, right), dtype};
  }

  template <typename SignedOp, typename UnsignedOp = SignedOp> Scalar applyInteger() const {
    if (dtype.isFloat())
      refuse("expected integers or bools, but found {0}", dtype.name());
    return dtype.isSigned() ? apply<SignedOp>() : apply<UnsignedOp>();
  }

  template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
  Scalar applyByType() const {
    return dtype.isFloat() ? apply<FloatOp>() : applyInteger<SignedOp, UnsignedOp>();
  }

  Scalar compare(arith::CmpFPredicate ofFloats, arith::CmpIPredicate ofSigned,
                 arith::CmpIPredicate ofUnsigned) const {
    Value left = lhs.value(), right = rhs.value();
    if (dtype.isFloat())
      return {builder().createOrFold<arith::CmpFOp>(ofFloats, left, right), DType::Bool};
    arith::CmpIPredicate predicate = dtype.isSigned() ? ofSigned : ofUnsigned;
    return {builder().createOrFold<arith::CmpIOp>(predicate, left, right), DType::Bool};
  }

  DType dtype;
  Scalar lhs, rhs;
};

/// Whether size expressions show that `low + gap <= high`, for a gap of 0 or 1.
bool isKnownBelow(const Scalar &low, const Scalar &high, int64_t gap) {
  if (!low.expression() || !high.expression())
    return false;
  std::optional<int64_t> first = low.integer(), second = high.integer();
  if (first && second)
    return gap ? *first < *second : *first <= *second;
  if (first && *first <= -gap && high.isKnownNonNegative())
    return true;
  // A difference from an extreme constant would wrap.
  if (!llvm::isInt<32>(first.value_or(0)) || !llvm::isInt<32>(second.value_or(0)))
    return false;
  return (high.size() - low.size() - gap).isKnownNonNegative();
}

using FloatOrder = arith::CmpFPredicate;
using IntegerOrder = arith::CmpIPredicate;

} // namespace

Scalar operator+(const Scalar &lhs, const Scalar &rhs) {
  Operands both(lhs, rhs);
  if (both.areExpressions())
    return both.keepingSign(lhs.size() + rhs.size());
  return both.applyByType<arith::AddFOp, arith::AddIOp>();
}

Scalar operator-(const Scalar &lhs, const Scalar &rhs) {
  Operands both(lhs, rhs);
  if (both.areExpressions())
    return {lhs.size() - rhs.size(), both.dtype};
  return both.applyByType<arith::SubFOp, arith::SubIOp>();
}

Scalar operator*(const Scalar &lhs, const Scalar &rhs) {
  Operands both(lhs, rhs);
  if (both.areExpressions())
    return both.keepingSign(lhs.size() * rhs.size());
  return both.applyByType<arith::MulFOp, arith::MulIOp>();
}

Scalar operator/(const Scalar &lhs, const Scalar &rhs) {
  Operands both(lhs, rhs);
  if (both.areSizes() && rhs.integer() != 0)
    return both.keepingSign(lhs.size().floorDiv(rhs.size()));
  return both.applyByType<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>();
}

Scalar operator%(const Scalar &lhs, const Scalar &rhs) {
  Operands both(lhs, rhs);
  if (both.areSizes() && rhs.integer() != 0)
    return both.keepingSign(lhs.size().mod(rhs.size()));
  // The folder of arith.remf gives IEEE's remainder in some releases, where its lowering is fmod.
  if (both.dtype.isFloat() && both.lhs.real() && both.rhs.real())
    return Scalar(std::fmod(*both.lhs.real(), *both.rhs.real())).to(both.dtype);
  return both.applyByType<arith::RemFOp, arith::RemSIOp, arith::RemUIOp>();
}

Scalar floorMod(const Scalar &dividend, const Scalar &divisor) {
  Operands both(dividend, divisor);
  if (both.areExpressions() && divisor.integer() > 0)
    return Scalar::dimension(dividend.size().mod(divisor.size())).to(both.dtype);
  Scalar rest = dividend % divisor;
  if (both.dtype.isUnsigned() || both.areSizes())
    return rest;
  if (both.dtype.isFloat())
    rest = select(rest == 0, select(divisor < 0, -0.0, Scalar(0).to(both.dtype)), rest);
  return select(rest != 0 && (rest < 0) != (divisor < 0), rest + divisor, rest);
}

Scalar operator-(const Scalar &operand) {
  return operand.dtype().isFloat() ? apply<arith::NegFOp>(operand) : 0 - operand;
}

Scalar operator&(const Scalar &lhs, const Scalar &rhs) {
  if (lhs.dtype().isBool() && rhs.dtype().isBool() && lhs.integer())
    return *lhs.integer() ? rhs : lhs;
  return Operands(lhs, rhs).applyInteger<arith::AndIOp>();
}

Scalar operator|(const Scalar &lhs, const Scalar &rhs) {
  if (lhs.dtype().isBool() && rhs.dtype().isBool() && lhs.integer())
    return *lhs.integer() ? lhs : rhs;
  return Operands(lhs, rhs).applyInteger<arith::OrIOp>();
}

Scalar operator^(const Scalar &lhs, const Scalar &rhs) {
  return Operands(lhs, rhs).applyInteger<arith::XOrIOp>();
}

Scalar operator<<(const Scalar &lhs, const Scalar &rhs) {
  return Operands(lhs, rhs).applyInteger<arith::ShLIOp>();
}

Scalar operator>>(const Scalar &lhs, const Scalar &rhs) {
  return Operands(lhs, rhs).applyInteger<arith::ShRSIOp, arith::ShRUIOp>();
}

Scalar operator!(const Scalar &operand) {
  return operand.dtype().isBool() && operand.integer() ? truth(!*operand.integer())
                                                       : operand ^ truth(true);
}

Scalar operator==(const Scalar &lhs, const Scalar &rhs) {
  Operands both(lhs, rhs);
  if (both.areExpressions() && both.lhs.size() == both.rhs.size())
    return truth(true);
  if (isKnownBelow(both.lhs, both.rhs, 1) || isKnownBelow(both.rhs, both.lhs, 1))
    return truth(false);
  return both.compare(FloatOrder::OEQ, IntegerOrder::eq, IntegerOrder::eq);
}

Scalar operator!=(const Scalar &lhs, const Scalar &rhs) {
  Operands both(lhs, rhs);
  if (both.areExpressions())
    return !(lhs == rhs);
  return both.compare(FloatOrder::UNE, IntegerOrder::ne, IntegerOrder::ne);
}

Scalar operator<(const Scalar &lhs, const Scalar &rhs) {
  Operands both(lhs, rhs);
  if (isKnownBelow(both.lhs, both.rhs, 1))
    return truth(true);
  if (isKnownBelow(both.rhs, both.lhs, 0))
    return truth(false);
  return both.compare(FloatOrder::OLT, IntegerOrder::slt, IntegerOrder::ult);
}

Scalar operator<=(const Scalar &lhs, const Scalar &rhs) {
  Operands both(lhs, rhs);
  if (isKnownBelow(both.lhs, both.rhs, 0))
    return truth(true);
  if (isKnownBelow(both.rhs, both.lhs, 1))
    return truth(false);
  return both.compare(FloatOrder::OLE, IntegerOrder::sle, IntegerOrder::ule);
}

Scalar select(const Scalar &condition, const Scalar &ifTrue, const Scalar &ifFalse) {
  if (!condition.dtype().isBool())
    refuse("a condition must be a bool, not {0}", condition.dtype().name());
  DType dtype = commonDType(ifTrue.dtype(), ifFalse.dtype());
  if (std::optional<int64_t> known = condition.integer())
    return (*known ? ifTrue : ifFalse).to(dtype);
  if (dtype == DType::Literal)
    dtype = dtype.stored();
  Value chosen = condition.value(), first = ifTrue.to(dtype).value();
  return {builder().createOrFold<arith::SelectOp>(chosen, first, ifFalse.to(dtype).value()), dtype};
}

Scalar min(const Scalar &lhs, const Scalar &rhs) {
  Operands both(lhs, rhs);
  if (isKnownBelow(both.lhs, both.rhs, 0))
    return both.lhs;
  if (isKnownBelow(both.rhs, both.lhs, 0))
    return both.rhs;
  if (both.areExpressions())
    return both.keepingSign(Size::min(lhs.size(), rhs.size()));
  return both.applyByType<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>();
}

Scalar max(const Scalar &lhs, const Scalar &rhs) {
  Operands both(lhs, rhs);
  if (isKnownBelow(both.rhs, both.lhs, 0))
    return both.lhs;
  if (isKnownBelow(both.lhs, both.rhs, 0))
    return both.rhs;
  if (both.areExpressions())
    return both.keepingSign(Size::max(lhs.size(), rhs.size()));
  return both.applyByType<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>();
}

Scalar clamp(const Scalar &number, const Scalar &low, const Scalar &high) {
  return min(max(number, low), high);
}

Scalar abs(const Scalar &number) {
  if (expectNumbers(number.dtype()).isFloat())
    return apply<math::AbsFOp>(number);
  return number.dtype().isSigned() ? max(number, -number) : number;
}

Scalar pow(const Scalar &base, const Scalar &exponent) {
  Operands both(base, exponent);
  expectFloat(both.dtype);
  return both.apply<math::PowFOp>();
}

Scalar applyFloatOp(StringRef name, const Scalar &operand) {
  expectFloat(operand.dtype());
  Scalar number = operand.promoted();
  Value value = number.value();
  Operation *op = builder().OpBuilder::create(builder().getLoc(), builder().getStringAttr(name),
                                              value, value.getType());
  SmallVector<Value> folded;
  if (failed(builder().tryFold(op, folded)) || folded.empty())
    return {op->getResult(0), number.dtype()};
  op->erase();
  return {folded.front(), number.dtype()};
}

Scalar sigmoid(const Scalar &number) { return apply<nn::SigmoidOp>(number); }
Scalar softplus(const Scalar &number) {
  return max(number, 0) + apply<math::Log1pOp>(exp(-abs(number)));
}

} // namespace stickle::onnx
