// Copies a tensor wherever an op would otherwise overwrite what is not its to overwrite:
//
//   %b = nn.launch @k outs(%a)          %copy = linalg.copy ins(%a) outs(%empty)
//   nn.launch @l ins(%a, %b)      =>    %b = nn.launch @k outs(%copy)
//                                       nn.launch @l ins(%a, %b)
#include "memory/Passes.h"

#include "dialect/nn/Ops.h"
#include "dialect/state/Ops.h"
#include "ir/Storage.h"
#include "ir/Tensors.h"
#include "memory/MemoryPlan.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/CSE.h"

namespace stickle::memory {
namespace {

/// A tensor, as a part of one that is no view.
struct ViewOrigin {
  Value whole;
  nn::Size offset;

  explicit ViewOrigin(Value tensor) : whole(tensor) {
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
    return argument ? isa<func::FuncOp>(argument.getOwner()->getParentOp())
                    : isa<state::BufferOp>(whole.getDefiningOp());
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
    // Where the two first meet in an op around both, they are in different branches of it.
    if (Operation *peer = anchor->getBlock()->findAncestorOpInBlock(*user))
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

bool mayTakeOver(OpOperand &operand, const ViewOrigin &origin) {
  if (origin.isInput() || origin.whole.getDefiningOp<arith::ConstantOp>() || origin.offset != 0)
    return false;
  auto loop = operand.getOwner()->getParentOfType<LoopLikeOpInterface>();
  bool nextIterationNeedsIt = loop && loop.isDefinedOutsideOfLoop(origin.whole);
  return !nextIterationNeedsIt && !isStillNeeded(origin.whole, operand);
}

bool canBeAligned(OpOperand &operand, const ViewOrigin &origin) {
  auto call = dyn_cast<nn::CallOp>(operand.getOwner());
  int64_t elementBytes = nn::storageBytes(getElementTypeOrSelf(operand.get()));
  if (!call || call.getAlignment() <= elementBytes)
    return true;
  return !origin.isInput() && (origin.offset * elementBytes).mod(call.getAlignment()) == 0;
}

/// Gives `operand` a buffer of its own, with the same contents if it has any.
void separate(OpOperand &operand) {
  ImplicitLocOpBuilder builder(operand.getOwner()->getLoc(), operand.getOwner());
  Value tensor = operand.get();
  if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
    return operand.set(tensor::EmptyOp::create(builder, empty.getType(), empty.getDynamicSizes()));
  Value fresh = nn::emptyLike(builder, tensor);
  if (!ViewOrigin(tensor).isUndefined())
    fresh = linalg::CopyOp::create(builder, tensor, fresh).getResult(0);
  operand.set(fresh);
}

void separateSharedOperands(func::FuncOp function) {
  // Everything is decided before anything is inserted, which keeps comparing positions cheap.
  SmallVector<OpOperand *> shared;
  function.walk([&](Operation *op) {
    if (isa<tensor::DimOp, nn::ViewOp>(op))
      return;
    for (OpOperand &operand : op->getOpOperands()) {
      if (!isa<TensorType>(operand.get().getType()))
        continue;
      ViewOrigin origin(operand.get());
      if (origin.isUndefined() || !canBeAligned(operand, origin) ||
          (isTakenOver(operand) && !mayTakeOver(operand, origin)))
        shared.push_back(&operand);
    }
  });
  for (OpOperand *operand : shared)
    separate(*operand);
}

/// Erases pure ops without users, above all the `tensor.empty` ops that were replaced.
void eraseUnused(func::FuncOp function) {
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumRegions() == 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

} // namespace

LogicalResult insertCopies(ModuleOp module) {
  for (func::FuncOp function : entriesOf(module)) {
    // Each launch came with its own copy of the arithmetic on sizes.
    IRRewriter rewriter(function.getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, function);
    separateSharedOperands(function);
    eraseUnused(function);
  }
  return success();
}

} // namespace stickle::memory
