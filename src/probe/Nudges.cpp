// A last bit can decide which way an activation is quantized, and so move a model's outputs by far
// more than itself. To measure that, the runtime tips the closest calls at random:
//
//   %q = round(%x)      =>      %n = nn.call "stickleNudge" ins(%x)
//                               %q = round(%n)
#include "probe/Passes.h"

#include "ir/Constants.h"
#include "ir/RuntimeCall.h"
#include "ir/Tensors.h"
#include "runtime/model/Probes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace stickle::probe {
namespace {

/// The tensor of floats that `op` rounds to integers, or null.
OpOperand *findQuantized(linalg::GenericOp op) {
  if (op.getNumResults() != 1 || !isa<IntegerType>(getElementTypeOrSelf(op.getResult(0))))
    return nullptr;
  for (OpOperand *input : op.getDpsInputOperands()) {
    BlockArgument element = op.getMatchingBlockArgument(input);
    // A single number is a zero point.
    if (op.getRank(input) > 0 && element.getType().isF32() &&
        llvm::any_of(element.getUsers(), llvm::IsaPred<math::RoundEvenOp>))
      return input;
  }
  return nullptr;
}

} // namespace

void insertNudges(ModuleOp module) {
  nn::ConstantAnalysis constants;
  module.walk([&](linalg::GenericOp op) {
    OpOperand *input = findQuantized(op);
    if (!input || constants.isConstant(input->get()))
      return;
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    Value steps = input->get(), nudged = nn::emptyLike(builder, steps);
    STICKLE_RUNTIME(stickleNudge)
        .call(
            builder, alignof(float),
            {nn::product(nn::shapeOf(steps)), nn::Input<float>{steps}, nn::Output<float>{nudged}});
    input->set(nudged);
  });
}

} // namespace stickle::probe
