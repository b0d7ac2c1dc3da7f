//   nn.recurrent  →  an scf.for over the time steps, as ir/Recurrence.cpp builds it
#include "simplify/Passes.h"

#include "ir/Recurrence.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace stickle::simplify {
namespace {

using Kind = nn::Recurrence::Kind;

Value activateByDefault(ImplicitLocOpBuilder &builder, unsigned, unsigned role, Value x) {
  return role == 0 ? Value(nn::SigmoidOp::create(builder, x)) : math::TanhOp::create(builder, x);
}

bool isZeros(Value tensor) {
  while (isa_and_present<nn::ReshapeOp, tensor::ExtractSliceOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  auto fill = tensor.getDefiningOp<linalg::FillOp>();
  return matchPattern(fill ? fill.value() : tensor, m_AnyZeroFloat());
}

} // namespace

LogicalResult expandRecurrent(ModuleOp module) {
  module.walk([](nn::RecurrentOp op) {
    nn::Recurrence layer{op.getCell() == nn::Cell::Lstm ? Kind::Lstm : Kind::Gru,
                         op.getDirection(),
                         op.getX(),
                         op.getWeights(),
                         op.getHiddenWeights(),
                         op.getBias(),
                         op.getInitialH(),
                         op.getInitialC(),
                         op.getLengths()};
    layer.startsAtZero = isZeros(layer.initialH);
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    op->replaceAllUsesWith(
        nn::buildTimeLoop(builder, layer, activateByDefault, !op.getResult(0).use_empty()));
    op.erase();
  });
  return success();
}

} // namespace stickle::simplify
