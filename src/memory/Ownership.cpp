// Copies a tensor wherever an op would otherwise overwrite what is not its to overwrite:
//
//   %b = nn.launch @k outs(%a)          %copy = linalg.copy ins(%a) outs(%empty)
//   nn.launch @l ins(%a, %b)      =>    %b = nn.launch @k outs(%copy)
//                                       nn.launch @l ins(%a, %b)
#include "memory/Ownership.h"

#include "dialect/nn/Ops.h"
#include "ir/Constants.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

namespace stickle::emit {
namespace {

/// A tensor, as a part of one that is no view.
struct Window {
  Value whole;
  nn::Size offset;

  explicit Window(Value tensor) : whole(tensor) {
    while (auto view = whole.getDefiningOp<nn::ViewOp>()) {
      offset += nn::Size::of(view.getOffset());
      whole = view.getSource();
    }
  }
  bool isUndefined() const {
    return isa_and_present<tensor::EmptyOp, ub::PoisonOp>(whole.getDefiningOp());
  }
  bool isInput() const {
    auto argument = dyn_cast<BlockArgument>(whole);
    return argument && isa<func::FuncOp>(argument.getOwner()->getParentOp());
  }
};

bool isTakenOver(OpOperand &operand) {
  if (auto op = dyn_cast<DestinationStyleOpInterface>(operand.getOwner()))
    return op.isDpsInit(&operand);
  return isa<scf::SCFDialect>(operand.getOwner()->getDialect());
}

/// Whether `user` can run during or after `op`, in the same iteration of any loop around both.
bool canFollow(Operation *user, Operation *op) {
  for (Operation *anchor = op;; anchor = anchor->getParentOp()) {
    Operation *peer = anchor->getBlock()->findAncestorOpInBlock(*user);
    // Where the two first meet in an op around both, they are in different branches of it.
    if (peer)
      return peer == anchor ? anchor == op : anchor->isBeforeInBlock(peer);
  }
}

bool isStillNeeded(Value tensor, OpOperand &taken) {
  return llvm::any_of(tensor.getUses(), [&](OpOperand &use) {
    if (auto view = dyn_cast<nn::ViewOp>(use.getOwner()))
      return isStillNeeded(view, taken);
    return &use != &taken && !isa<tensor::DimOp>(use.getOwner()) &&
           canFollow(use.getOwner(), taken.getOwner());
  });
}

bool mayTakeOver(OpOperand &operand, const Window &window) {
  if (window.isInput() || window.whole.getDefiningOp<arith::ConstantOp>() || window.offset != 0)
    return false;
  auto loop = operand.getOwner()->getParentOfType<LoopLikeOpInterface>();
  bool nextIterationNeedsIt = loop && loop.isDefinedOutsideOfLoop(window.whole);
  return !nextIterationNeedsIt && !isStillNeeded(window.whole, operand);
}

bool canBeAligned(OpOperand &operand, const Window &window) {
  auto call = dyn_cast<nn::CallOp>(operand.getOwner());
  int64_t elementBytes = nn::storageBytes(getElementTypeOrSelf(operand.get()));
  if (!call || call.getAlignment() <= elementBytes)
    return true;
  return !window.isInput() && (window.offset * elementBytes).mod(call.getAlignment()) == 0;
}

/// Gives `operand` a buffer of its own, with the same contents if it has any.
void separate(OpOperand &operand) {
  ImplicitLocOpBuilder builder(operand.getOwner()->getLoc(), operand.getOwner());
  Value tensor = operand.get();
  if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
    return operand.set(tensor::EmptyOp::create(builder, empty.getType(), empty.getDynamicSizes()));
  Value fresh = nn::emptyLike(builder, tensor);
  if (!Window(tensor).isUndefined())
    fresh = linalg::CopyOp::create(builder, tensor, fresh).getResult(0);
  operand.set(fresh);
}

/// Whether the loop's body hands this carried tensor's buffer on to the next iteration.
bool staysInPlace(scf::ForOp loop, BlockArgument carried) {
  Value tensor = loop.getTiedLoopYieldedValue(carried)->get();
  while (tensor && !llvm::is_contained(loop.getRegionIterArgs(), tensor))
    tensor = sharesBufferWith(tensor);
  return tensor == carried;
}

} // namespace

void makeOwnershipExplicit(func::FuncOp function) {
  // Everything is decided before anything is inserted, which keeps comparing positions cheap.
  SmallVector<OpOperand *> shared;
  function.walk([&](Operation *op) {
    if (isa<tensor::DimOp, nn::ViewOp>(op))
      return;
    for (OpOperand &operand : op->getOpOperands()) {
      if (!isa<TensorType>(operand.get().getType()))
        continue;
      Window window(operand.get());
      if (window.isUndefined() || !canBeAligned(operand, window) ||
          (isTakenOver(operand) && !mayTakeOver(operand, window)))
        shared.push_back(&operand);
    }
  });
  for (OpOperand *operand : shared)
    separate(*operand);
}

Value sharesBufferWith(Value tensor) {
  auto result = dyn_cast<OpResult>(tensor);
  Operation *op = result ? result.getOwner() : tensor.getParentBlock()->getParentOp();
  if (auto view = dyn_cast<nn::ViewOp>(op))
    return view.getSource();
  if (auto update = dyn_cast<DestinationStyleOpInterface>(op))
    return update.getTiedOpOperand(result)->get();
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    if (result)
      return loop.getTiedLoopRegionIterArg(result);
    auto carried = cast<BlockArgument>(tensor);
    return staysInPlace(loop, carried) ? loop.getTiedLoopInit(carried)->get() : nullptr;
  }
  if (auto loop = dyn_cast<scf::WhileOp>(op); loop && result)
    return loop.getAfterArguments()[result.getResultNumber()];
  return nullptr;
}

} // namespace stickle::emit
