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

void guard(Operation *division) {
  ImplicitLocOpBuilder builder(division->getLoc(), division);
  Value dividend = division->getOperand(0), divisor = division->getOperand(1);
  auto number = [&](int64_t value) -> Value {
    TypedAttr scalar = builder.getIntegerAttr(getElementTypeOrSelf(divisor), value);
    auto vector = dyn_cast<VectorType>(divisor.getType());
    return arith::ConstantOp::create(
        builder, vector ? cast<TypedAttr>(DenseElementsAttr::get(vector, scalar)) : scalar);
  };
  auto divideByOneWhere = [&](int64_t special, Value newDividend) {
    Value matches =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, divisor, number(special));
    division->setOperands(
        {arith::SelectOp::create(builder, matches, newDividend, division->getOperand(0)),
         arith::SelectOp::create(builder, matches, number(1), division->getOperand(1))});
  };
  divideByOneWhere(0, number(0));
  if (!isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(division))
    divideByOneWhere(-1, arith::SubIOp::create(builder, number(0), dividend));
}

/// Indices are divided in inner loops, where correcting a truncated quotient would take ten
/// instructions. A negative `x` has the quotient `~(~x / divisor)`.
void shortenFloorDivision(arith::FloorDivSIOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Type type = op.getType(), word = builder.getI64Type();
  if (auto vector = dyn_cast<VectorType>(type))
    word = vector.clone(word);
  nn::Expr dividend(builder, arith::IndexCastOp::create(builder, word, op.getLhs()));
  nn::Expr divisor(builder, arith::IndexCastOp::create(builder, word, op.getRhs()));
  nn::Expr sign = dividend >> 63;
  nn::Expr quotient = (dividend ^ sign).apply<arith::DivUIOp>(divisor) ^ sign;
  op.replaceAllUsesWith(arith::IndexCastOp::create(builder, type, quotient).getResult());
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
