// PyTorch's exports compute sizes in i64, with cases for negative ones that never occur. This moves
// that arithmetic back to `index`, where Size reads it, and decides the cases:
//
//   select(index_cast(%dim) < 0, 1, index_cast(%dim)) * 4  →  index_cast(%dim * 4)
#include "import/mlir/Steps.h"

#include "dialect/nn/Ops.h"
#include "ir/Expr.h"

#include "llvm/ADT/TypeSwitch.h"

namespace stickle::mlir_input {
namespace {

using nn::Size;

std::optional<Size> asSize(Value value) {
  if (value.getType().isIndex() || (value.getType().isInteger(64) && getConstantIntValue(value)))
    return Size::of(value);
  auto cast = value.getDefiningOp<arith::IndexCastOp>();
  return cast && value.getType().isInteger(64) ? asSize(cast.getIn()) : std::nullopt;
}

std::optional<Size> combine(Operation *op, const Size &lhs, const Size &rhs) {
  auto ifNatural = [&](auto compute) -> std::optional<Size> {
    if (!lhs.isKnownNonNegative() || !rhs.isKnownNonNegative() || rhs == 0)
      return std::nullopt;
    return std::invoke(compute, lhs, rhs);
  };
  return TypeSwitch<Operation *, std::optional<Size>>(op)
      .Case([&](arith::AddIOp) { return lhs + rhs; })
      .Case([&](arith::SubIOp) { return lhs - rhs; })
      .Case([&](arith::MulIOp) { return lhs * rhs; })
      .Case([&](arith::MinSIOp) { return Size::min(lhs, rhs); })
      .Case([&](arith::MaxSIOp) { return Size::max(lhs, rhs); })
      .Case<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp>(
          [&](auto) { return ifNatural(&Size::floorDiv); })
      .Case<arith::CeilDivSIOp, arith::CeilDivUIOp>([&](auto) { return ifNatural(&Size::ceilDiv); })
      .Case<arith::RemSIOp, arith::RemUIOp>([&](auto) { return ifNatural(&Size::mod); })
      .Default(std::nullopt);
}

/// Whether a product is more like a hash than a size, so that its factors do not tell its sign.
bool mayWrap(const Size &lhs, const Size &rhs) {
  return std::abs(double(lhs.estimate(2)) * double(rhs.estimate(2))) > 0x1p32;
}

Value compare(ImplicitLocOpBuilder &builder, arith::CmpIPredicate predicate, const Size &lhs,
              const Size &rhs) {
  using enum arith::CmpIPredicate;
  if (predicate == eq)
    return isEqual(builder, lhs, rhs);
  if (predicate == sle || predicate == sge)
    return predicate == sle ? isAtMost(builder, lhs, rhs) : isAtMost(builder, rhs, lhs);
  if (predicate != slt && predicate != sgt)
    return nullptr;
  Value opposite = compare(builder, arith::invertPredicate(predicate), lhs, rhs);
  return builder.createOrFold<arith::XOrIOp>(opposite, arith::ConstantIntOp::create(builder, 1, 1));
}

} // namespace

Value simplifySizeArithmetic(ImplicitLocOpBuilder &builder, Operation *op) {
  if (op->getNumResults() != 1 || op->getNumOperands() == 0)
    return nullptr;
  if (SmallVector<Value> folded; succeeded(builder.tryFold(op, folded)) && !folded.empty())
    return folded.front();
  Type type = op->getResultTypes()[0];
  std::optional<Size> lhs = asSize(op->getOperands().front()),
                      rhs = asSize(op->getOperands().back());
  if (lhs && rhs) {
    if (auto comparison = dyn_cast<arith::CmpIOp>(op))
      return compare(builder, comparison.getPredicate(), *lhs, *rhs);
    if (isa<arith::IndexCastOp>(op) && type.isIndex())
      return lhs->build(builder);
    if (std::optional<Size> result = combine(op, *lhs, *rhs)) {
      Value size = result->build(builder);
      if (isa<arith::MulIOp>(op) && mayWrap(*lhs, *rhs))
        size = nn::OpaqueSizeOp::create(builder, size);
      return nn::Expr(builder, size).to(type);
    }
  }
  if (isDivision(op) && !op->removeAttr(kInBoundsAttr))
    require(builder, nn::Expr(builder, op->getOperand(1)) != 0, "division by zero");
  return nullptr;
}

} // namespace stickle::mlir_input
