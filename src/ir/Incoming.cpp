#include "ir/Incoming.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"

namespace stickle::nn {

// Upstream's getControlFlowPredecessors takes the counter of an `scf.for` for a carried value, and
// so reads past the end of its operands.
SmallVector<Value> incomingValuesOf(Value value) {
  Operation *op = value.getDefiningOp();
  auto flow = dyn_cast<RegionBranchOpInterface>(op ? op : value.getParentBlock()->getParentOp());
  if (!flow)
    return {};
  RegionBranchInverseSuccessorMapping operands;
  flow.getSuccessorInputOperandMapping(operands);
  return llvm::map_to_vector(operands[value], [](OpOperand *operand) { return operand->get(); });
}

} // namespace stickle::nn
