// A last bit can decide which way an activation is quantized, and so move a model's outputs by far
// more than itself. To measure that, the runtime changes those bits at random:
//
//   %q = quantize(%x)      =>      %n = nn.call "stickleNudge" ins(%x)
//                                  %q = quantize(%n)
#include "probe/Passes.h"

#include "ir/Constants.h"
#include "ir/RuntimeCall.h"
#include "ir/Tensors.h"
#include "runtime/model/Probes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace stickle::probe {
namespace {

bool quantizes(linalg::GenericOp op) {
  return !op.getBody()->getOps<math::RoundEvenOp>().empty() &&
         isa<IntegerType>(getElementTypeOrSelf(op.getResult(0)));
}

} // namespace

void insertNudges(ModuleOp module) {
  nn::ConstantAnalysis constants;
  module.walk([&](linalg::GenericOp op) {
    if (op.getNumResults() != 1 || !quantizes(op))
      return;
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    for (OpOperand *input : op.getDpsInputOperands()) {
      Value exact = input->get();
      auto type = dyn_cast<RankedTensorType>(exact.getType());
      if (!type || !type.getElementType().isF32() || constants.isConstant(exact))
        continue;
      Value nudged = nn::emptyLike(builder, exact);
      STICKLE_RUNTIME(stickleNudge)
          .call(builder, alignof(float),
                {nn::product(nn::shapeOf(exact)), nn::Input<float>{exact},
                 nn::Output<float>{nudged}});
      input->set(nudged);
    }
  });
}

} // namespace stickle::probe
