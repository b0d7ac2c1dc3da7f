// Finds the centring of bytes where a model spells it out, as Linalg's quantized products do:
//
//   arith.subi (arith.extui %x : i8 to i32), %c128   →   nn.dequantize %x zero_point(%c128 : i8)
//
// A widening alone is a centring without a zero point.
#include "simplify/Passes.h"

#include "ir/Dequantization.h"
#include "ir/Generics.h"

namespace stickle::simplify {
namespace {

/// The zero point as a byte of the stored kind, if it is evidently one.
Value narrowZeroPoint(linalg::GenericOp op, Value zeroPoint, bool isUnsigned) {
  if (std::optional<int64_t> number = getConstantIntValue(zeroPoint);
      number && (isUnsigned ? llvm::isUInt<8>(*number) : llvm::isInt<8>(*number))) {
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    return arith::ConstantOp::create(builder, builder.getI8IntegerAttr(int8_t(*number)));
  }
  Operation *widening = zeroPoint.getDefiningOp();
  if (!isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(widening))
    return zeroPoint;
  // nn.dequantize reads a zero point of any other type than the stored one as signed.
  Value narrow = widening->getOperand(0);
  unsigned width = narrow.getType().getIntOrFloatBitWidth();
  bool isReadAlike = width >= 8 && isa<arith::ExtUIOp>(widening) == (isUnsigned && width == 8);
  return isReadAlike ? narrow : zeroPoint;
}

void raise(linalg::GenericOp op) {
  if (op.getNumResults() != 1 || nn::isReduction(op))
    return;
  Operation *yield = op.getBody()->getTerminator();
  Value result = yield->getOperand(0);
  if (!result.getType().isInteger() || result.getType().getIntOrFloatBitWidth() <= 8)
    return;
  auto difference = result.getDefiningOp<arith::SubIOp>();
  Operation *widening = (difference ? difference.getLhs() : result).getDefiningOp();
  if (!isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(widening))
    return;
  Value byte = widening->getOperand(0);
  if (!byte.getType().isInteger(8) || !llvm::is_contained(op.getRegionInputArgs(), byte))
    return;

  bool isUnsigned = isa<arith::ExtUIOp>(widening);
  Value zeroPoint = difference ? narrowZeroPoint(op, difference.getRhs(), isUnsigned) : Value();
  ImplicitLocOpBuilder builder(op.getLoc(), yield);
  yield->setOperand(0, nn::DequantizeOp::create(builder, result.getType(), byte, zeroPoint,
                                                /*scale=*/Value(), isUnsigned, /*bits=*/8));
  for (Operation &step : llvm::make_early_inc_range(llvm::reverse(*op.getBody())))
    if (isOpTriviallyDead(&step))
      step.erase();
}

} // namespace

LogicalResult raiseDequantize(ModuleOp module) {
  module.walk(raise);
  return success();
}

} // namespace stickle::simplify
