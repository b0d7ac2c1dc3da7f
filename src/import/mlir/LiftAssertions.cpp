// Turns an assertion in a loop or a branch into a result, which is asserted afterwards:
//
//   for { assert %c }   →   %held = for iter_args(%so_far = true) { yield %so_far & %c }
//                           assert %held
#include "import/mlir/Faults.h"

#include "import/Checks.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "llvm/ADT/MapVector.h"

namespace stickle::mlir_input {
namespace {

/// Assertions that would fail with the same words share a result.
using Message = std::pair<Location, StringAttr>;

void liftOutOf(Operation *op) {
  llvm::MapVector<Message, SmallVector<cf::AssertOp>> groups;
  for (Region &region : op->getRegions()) {
    for (Block &block : region)
      liftAssertions(block);
    for (auto assertion : region.getOps<cf::AssertOp>())
      groups[{assertion.getLoc(), assertion.getMsgAttr()}].push_back(assertion);
  }
  if (groups.empty())
    return;

  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value truth = arith::ConstantIntOp::create(builder, 1, 1);
  bool isLoop = !isa<scf::IfOp>(op);
  op = addFlags(op, SmallVector<Value>(isLoop ? groups.size() : 0, truth), groups.size());
  for (Region &region : op->getRegions()) {
    if (region.empty())
      scf::IfOp::ensureTerminator(region, builder, op->getLoc());
    Operation *terminator = region.front().getTerminator();
    builder.setInsertionPoint(terminator);
    for (SmallVector<cf::AssertOp> &group : groups.values()) {
      Value held = isLoop ? region.addArgument(truth.getType(), op->getLoc()) : truth;
      for (cf::AssertOp assertion : group)
        if (assertion->getParentRegion() == &region)
          held = both(builder, held, assertion.getArg());
      terminator->insertOperands(terminator->getNumOperands(), held);
      // A search that has run off its buffer would never end.
      if (auto test = dyn_cast<scf::ConditionOp>(terminator))
        test.getConditionMutable().assign(both(builder, test.getCondition(), held));
    }
  }
  builder.setInsertionPointAfter(op);
  for (auto [group, held] : llvm::zip_equal(groups, op->getResults().take_back(groups.size()))) {
    cf::AssertOp::create(builder, group.first.first, held, group.first.second);
    for (cf::AssertOp assertion : group.second)
      assertion.erase();
  }
}

} // namespace

Operation *addFlags(Operation *op, ValueRange operands, size_t count) {
  OpBuilder builder(op);
  SmallVector<Type> types(op->getResultTypes());
  types.append(count, builder.getI1Type());
  Operation *wider = cloneWithoutRegions(builder, op, types, op->getOperands());
  wider->insertOperands(wider->getNumOperands(), operands);
  for (auto [region, original] : llvm::zip_equal(wider->getRegions(), op->getRegions()))
    region.takeBody(original);
  op->replaceAllUsesWith(wider->getResults().drop_back(count));
  op->erase();
  return wider;
}

void liftAssertions(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block))
    if (isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
      liftOutOf(&op);
}

} // namespace stickle::mlir_input
