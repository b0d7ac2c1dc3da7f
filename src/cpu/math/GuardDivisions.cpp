// A processor traps on a zero divisor and on the most negative number over -1, even in a vector
// lane whose result is unused. Here division by zero gives zero, and by -1 it wraps.
#include "cpu/math/Passes.h"

#include "ir/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Matchers.h"

namespace stickle::cpu {
namespace {

bool isKnownPositive(Value value) {
  if (auto larger = value.getDefiningOp<arith::MaxSIOp>())
    return isKnownPositive(larger.getRhs());
  APInt constant;
  return matchPattern(value, m_ConstantInt(&constant)) && constant.isStrictlyPositive();
}

/// CPUs divide lanes of floats, but not of integers. With more digits than the integers have, a
/// quotient is never rounded up to the next whole number.
void divideAsFloats(Operation *division) {
  ImplicitLocOpBuilder builder(division->getLoc(), division);
  nn::Expr dividend(builder, division->getOperand(0)), divisor(builder, division->getOperand(1));
  if (!isa<VectorType>(dividend.type()) || dividend.bitWidth() < 8 || dividend.bitWidth() > 32 ||
      !isa<arith::DivSIOp, arith::RemSIOp, arith::DivUIOp, arith::RemUIOp>(division))
    return;
  auto convert =
      isa<arith::DivUIOp, arith::RemUIOp>(division) ? &nn::Expr::toUnsigned : &nn::Expr::to;
  Type real = dividend.bitWidth() > 16 ? builder.getF64Type() : builder.getF32Type();
  nn::Expr quotient = (dividend.*convert)(real) / (divisor.*convert)(real);
  quotient = (quotient.*convert)(dividend.element());
  bool isRemainder = isa<arith::RemSIOp, arith::RemUIOp>(division);
  division->getResult(0).replaceAllUsesWith(isRemainder ? dividend - quotient * divisor : quotient);
  division->erase();
}

void guard(Operation *division) {
  ImplicitLocOpBuilder builder(division->getLoc(), division);
  nn::Expr dividend(builder, division->getOperand(0)), divisor(builder, division->getOperand(1));
  auto divideByOneWhere = [&](const nn::Expr &condition, const nn::Expr &newDividend) {
    dividend = select(condition, newDividend, dividend);
    divisor = select(condition, 1, divisor);
  };
  divideByOneWhere(divisor == 0, 0);
  if (!isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(division)) {
    nn::Expr negated = -dividend;
    divideByOneWhere(divisor == -1, negated);
  }
  division->setOperands({Value(dividend), Value(divisor)});
  divideAsFloats(division);
}

/// Indices are divided in inner loops, where correcting a truncated quotient would take ten
/// instructions. A negative `x` has the quotient `~(~x / divisor)`.
void shortenFloorDivision(arith::FloorDivSIOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  if (APInt divisor; matchPattern(op.getRhs(), m_ConstantInt(&divisor)) && divisor.isPowerOf2()) {
    op.replaceAllUsesWith(Value(nn::Expr(builder, op.getLhs()) >> int64_t{divisor.logBase2()}));
    return op.erase();
  }
  nn::Expr dividend = nn::Expr(builder, op.getLhs()).to(builder.getI64Type());
  nn::Expr divisor = nn::Expr(builder, op.getRhs()).to(builder.getI64Type());
  nn::Expr sign = dividend >> 63;
  nn::Expr quotient = (dividend ^ sign).apply<arith::DivUIOp>(divisor) ^ sign;
  op.replaceAllUsesWith(Value(quotient.to(builder.getIndexType())));
  op.erase();
}

} // namespace

LogicalResult guardDivisions(ModuleOp module) {
  module.walk([](Operation *op) {
    if (!isa<arith::DivSIOp, arith::RemSIOp, arith::FloorDivSIOp, arith::CeilDivSIOp,
             arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op))
      return;
    if (!isKnownPositive(op->getOperand(1)))
      return guard(op);
    // Later stages still read the sizes in `@main`.
    if (auto floor = dyn_cast<arith::FloorDivSIOp>(op);
        floor && getElementTypeOrSelf(floor).isIndex() &&
        op->getParentOfType<func::FuncOp>().isPrivate())
      shortenFloorDivision(floor);
  });
  return success();
}

} // namespace stickle::cpu
