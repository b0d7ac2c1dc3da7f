#include "ir/Dequantization.h"

#include "ir/Expr.h"
#include "ir/Generics.h"

namespace stickle::nn {
namespace {

bool isElementwise(linalg::GenericOp op) {
  return op && op.getNumResults() == 1 && resultMapOf(op).isPermutation() &&
         !op.payloadUsesValueFromOperand(op.getDpsInitOperand(0));
}

Dequantization::Parameter parameterOf(linalg::GenericOp op, Value value) {
  if (!value || value.getParentBlock() != op.getBody())
    return {.scalar = value};
  OpOperand *operand = op.getMatchingOpOperand(cast<BlockArgument>(value));
  if (!isa<TensorType>(operand->get().getType()))
    return {.scalar = operand->get()};
  return {.operand = operand, .map = op.getMatchingIndexingMap(operand)};
}

} // namespace

bool Dequantization::centresBytes() const {
  return getElementTypeOrSelf(stored->get()).isInteger(8) &&
         getElementTypeOrSelf(op->getResult(0)).isInteger();
}

std::optional<Dequantization> matchDequantization(Value tensor) {
  auto op = tensor.getDefiningOp<linalg::GenericOp>();
  if (!isElementwise(op))
    return std::nullopt;
  auto step = op.getBody()->getTerminator()->getOperand(0).getDefiningOp<DequantizeOp>();
  auto isComputedInBody = [&](Value value) {
    return isa<OpResult>(value) && value.getParentBlock() == op.getBody();
  };
  if (!step || llvm::any_of(step->getOperands(), isComputedInBody))
    return std::nullopt;
  OpOperand *stored = parameterOf(op, step.getStored()).operand;
  if (!stored)
    return std::nullopt;
  return Dequantization{.op = op,
                        .stored = stored,
                        .zeroPoint = parameterOf(op, step.getZeroPoint()),
                        .scale = parameterOf(op, step.getScale()),
                        .isUnsigned = step.getIsUnsigned(),
                        .bits = step.getBits()};
}

bool isLargeDequantized(Value tensor) {
  // Biases and the parameters of normalizations are smaller, and are quicker to read expanded.
  constexpr int64_t kMaxExpandedElements = 4096;
  // Exporters put a cast or a transpose after a dequantization, but no long chain.
  constexpr int kMaxSteps = 8;
  if (!isa<RankedTensorType>(tensor.getType()) ||
      product(shapeOf(tensor)).constant().value_or(0) <= kMaxExpandedElements)
    return false;
  for (int step = 0; step < kMaxSteps && !matchDequantization(tensor); ++step) {
    Operation *op = tensor.getDefiningOp();
    auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
    if (!isa_and_present<ReshapeOp, tensor::ExtractSliceOp>(op) &&
        !(isElementwise(generic) && generic.getNumDpsInputs() == 1 && !generic.hasIndexSemantics()))
      return false;
    tensor = op->getOperand(0);
  }
  return matchDequantization(tensor).has_value();
}

Value expandDequantize(ImplicitLocOpBuilder &builder, DequantizeOp op) {
  Value stored = op.getStored(), zeroPoint = op.getZeroPoint(), scale = op.getScale();
  Type result = getElementTypeOrSelf(op.getType());
  Type computed = result.isInteger() || result.isF64() ? result : builder.getF32Type();
  bool subtractsIntegers = !zeroPoint || getElementTypeOrSelf(zeroPoint).isInteger();
  Type difference = subtractsIntegers && result.isFloat() ? builder.getI32Type() : computed;
  auto widen = [&](Value value) {
    bool isUnsigned = op.getIsUnsigned() && value.getType() == stored.getType();
    Expr number(builder, value);
    return isUnsigned ? number.toUnsigned(difference) : number.to(difference);
  };
  Expr number = widen(stored);
  if (zeroPoint)
    number = number - widen(zeroPoint);
  number = number.to(computed);
  if (scale)
    number = number * Expr(builder, scale).to(computed);
  return number.to(result);
}

} // namespace stickle::nn
