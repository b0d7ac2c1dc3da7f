// Makes harmless the ops whose errors are reported later, or not at all.
#include "import/mlir/Faults.h"

#include "import/mlir/Steps.h"
#include "ir/Expr.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace stickle::mlir_input {
namespace {

/// Runs `access` only if `inside`, and returns its result or zero.
Value putInBranch(ImplicitLocOpBuilder &builder, Operation *access, Value inside) {
  bool hasResult = access->getNumResults() > 0;
  auto branch = scf::IfOp::create(builder, access->getResultTypes(), inside, hasResult);
  access->moveBefore(branch.thenBlock(), branch.thenBlock()->begin());
  if (!hasResult)
    return nullptr;
  access->replaceAllUsesWith(branch);
  builder.setInsertionPointAfter(access);
  scf::YieldOp::create(builder, access->getResults());
  builder.setInsertionPointToStart(branch.elseBlock());
  Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(branch.getType(0)));
  scf::YieldOp::create(builder, zero);
  return branch.getResult(0);
}

/// Nothing if `op` cannot go wrong.
std::optional<Fault> makeHarmless(Operation *op) {
  if (isa<tensor::ExtractOp, memref::LoadOp>(op))
    return confine(op);
  // These two are harmless as they are lowered.
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Fault fault{op->getResult(0)};
  if (auto dim = dyn_cast<tensor::DimOp>(op);
      dim && !dim.getConstantIndex() && dim.getSource().getType().hasRank()) {
    nn::Expr axis(builder, dim.getIndex());
    fault.holds = (axis >= 0) & (axis < dim.getSource().getType().getRank());
    fault.reason = kOutOfBounds;
  } else if (isDivision(op) && op->getResultTypes()[0].isIntOrIndex() &&
             !matchPattern(op->getOperand(1), m_NonZero())) {
    fault.holds = nn::Expr(builder, op->getOperand(1)) != 0;
    fault.reason = "division by zero";
  } else {
    return std::nullopt;
  }
  op->setAttr(kInBoundsAttr, builder.getUnitAttr());
  return fault;
}

} // namespace

Fault confine(Operation *access, ArrayRef<Bound> bounds) {
  ImplicitLocOpBuilder builder(access->getLoc(), access);
  access->setAttr(kInBoundsAttr, builder.getUnitAttr());
  Fault fault{access->getNumResults() > 0 ? access->getResult(0) : Value(),
              arith::ConstantIntOp::create(builder, 1, 1), kOutOfBounds};
  bool mayBeEmpty = false;
  for (auto [index, size] : bounds) {
    Value inside =
        builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, index->get(), size);
    index->set(
        builder.createOrFold<arith::SelectOp>(inside, index->get(), nn::Size(0).build(builder)));
    fault.holds = both(builder, fault.holds, inside);
    mayBeEmpty |= !matchPattern(size, m_NonZero());
  }
  // An empty buffer has no first element. Only then is there a branch, which rules out vectors.
  if (mayBeEmpty)
    fault.value = putInBranch(builder, access, fault.holds);
  return fault;
}

Fault confine(Operation *access) {
  ImplicitLocOpBuilder builder(access->getLoc(), access);
  MutableArrayRef<OpOperand> operands =
      access->getOpOperands().drop_front(isa<memref::StoreOp>(access));
  Value buffer = operands.front().get();
  SmallVector<Bound> bounds;
  for (auto [axis, index] : llvm::enumerate(operands.drop_front()))
    bounds.push_back({&index, isa<TensorType>(buffer.getType())
                                  ? builder.createOrFold<tensor::DimOp>(buffer, axis)
                                  : builder.createOrFold<memref::DimOp>(buffer, axis)});
  return confine(access, bounds);
}

void deferChecks(func::FuncOp main) {
  DenseSet<Value> surelyUsed = findSurelyUsed(main.front());
  SmallVector<Operation *> unsure;
  main.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    // The bodies of other ops wait for hoistChecks, which knows the sizes of their loops.
    if (op->getNumRegions() > 0)
      return isa<scf::SCFDialect>(op->getDialect()) ? WalkResult::advance() : WalkResult::skip();
    if (op->getNumResults() == 1 && !surelyUsed.contains(op->getResult(0)))
      unsure.push_back(op);
    return WalkResult::advance();
  });
  SmallVector<Fault> faults;
  for (Operation *op : unsure)
    if (std::optional<Fault> fault = makeHarmless(op);
        fault && !matchPattern(fault->holds, m_One()))
      faults.push_back(*fault);
  assertWhereUsed(main.front(), faults);
}

} // namespace stickle::mlir_input
