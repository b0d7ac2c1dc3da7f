// Follows faults forwards, as LLVM follows poison. Each scalar that a fault can reach gets a flag,
// which says whether the scalar is sound. Loops and branches carry the flags with their values.
#include "import/mlir/Faults.h"

#include "import/Checks.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

namespace stickle::mlir_input {
namespace {

bool givesScalars(Operation *op) {
  return llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>);
}

/// Whether `op` only computes scalars.
bool isArithmetic(Operation *op) {
  return op->getNumResults() > 0 && op->getNumRegions() == 0 && givesScalars(op) &&
         (isMemoryEffectFree(op) || isa<memref::LoadOp>(op));
}

/// Whether this is an `and` or an `or` of truth values, which either of them can decide alone.
bool isLogical(Operation *op) {
  return isa<arith::AndIOp, arith::OrIOp>(op) && op->getResult(0).getType().isInteger(1);
}

/// Whether an unsound operand does no more than make the results unsound.
bool onlySpoilsResults(Operation *op) {
  if (isa<scf::IfOp>(op))
    return givesScalars(op) && wouldOpBeTriviallyDead(op);
  // Any other read has a check of its own, which must not see an unsound index.
  return isArithmetic(op) &&
         (!isa<tensor::ExtractOp, memref::LoadOp>(op) || op->hasAttr(kInBoundsAttr));
}

class Tracker {
public:
  explicit Tracker(ArrayRef<Fault> faults) {
    for (const Fault &fault : faults) {
      conditions[fault.value] = fault.holds;
      spread(fault.value, {fault.reason, fault.value.getLoc()});
    }
  }

  void visit(Block &block) {
    for (Operation &op : llvm::make_early_inc_range(block))
      visit(&op);
  }

private:
  /// What to say of an unsound value.
  struct Origin {
    StringRef reason;
    /// Null if there are several.
    LocationAttr loc;
    bool operator==(const Origin &) const = default;
  };

  void spread(Value first, const Origin &origin) {
    for (SmallVector<Value> pending{first}; !pending.empty();) {
      Value value = pending.pop_back_val();
      auto [entry, isNew] = origins.try_emplace(value, origin);
      Origin before = entry->second;
      if (before.reason != origin.reason)
        entry->second.reason = "an index is out of bounds, or a divisor is zero";
      if (before.loc != origin.loc)
        entry->second.loc = nullptr;
      if (!isNew && entry->second == before)
        continue;
      for (OpOperand &use : value.getUses())
        if (onlySpoilsResults(use.getOwner()))
          llvm::append_range(pending, use.getOwner()->getResults());
        else
          pending.append(receiversOf(use));
    }
  }

  Value flagOf(ImplicitLocOpBuilder &builder, Value value) {
    Value flag = flags.lookup(value);
    return flag ? flag : arith::ConstantIntOp::create(builder, 1, 1);
  }

  void visit(Operation *op) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    bool isControlFlow = isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op);
    SetVector<Value> used;
    SmallVector<Value> handedOn;
    for (OpOperand &use : op->getOpOperands())
      if (SmallVector<Value> receivers = receiversOf(use); receivers.empty())
        used.insert(use.get());
      else if (origins.contains(receivers.front()))
        handedOn.push_back(flagOf(builder, use.get()));
    if (isa<linalg::LinalgOp, tensor::GenerateOp>(op))
      visit(op->getRegion(0).front());
    else if (!isControlFlow)
      getUsedValuesDefinedAbove(op->getRegions(), used);

    used.remove_if([&](Value value) { return !origins.contains(value); });
    Value sound;
    if (!used.empty() && onlySpoilsResults(op))
      sound = combineFlags(builder, op);
    else
      llvm::for_each(used, [&](Value value) { assertSound(builder, value); });

    if (isControlFlow)
      op = carryFlags(op, handedOn);
    else
      op->insertOperands(op->getNumOperands(), handedOn);
    builder.setInsertionPointAfter(op);
    for (Value result : op->getResults())
      for (Value flag : {sound, conditions.lookup(result)})
        if (flag)
          flags[result] = both(builder, flagOf(builder, result), flag);
  }

  Value combineFlags(ImplicitLocOpBuilder &builder, Operation *op) {
    auto own = llvm::map_to_vector(op->getOperands(), [&](Value x) { return flagOf(builder, x); });
    if (auto choice = dyn_cast<arith::SelectOp>(op))
      return both(builder, own[0],
                  arith::SelectOp::create(builder, choice.getCondition(), own[1], own[2]));
    Value sound = own.front();
    for (Value flag : llvm::drop_begin(own))
      sound = both(builder, sound, flag);
    if (!isLogical(op))
      return sound;
    Value decisive = arith::ConstantIntOp::create(builder, isa<arith::OrIOp>(op), 1);
    for (auto [operand, flag] : llvm::zip_equal(op->getOperands(), own)) {
      Value decides = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, operand, decisive);
      sound = either(builder, sound, both(builder, flag, decides));
    }
    return sound;
  }

  void assertSound(ImplicitLocOpBuilder &builder, Value value) {
    const Origin &origin = origins.at(value);
    cf::AssertOp::create(builder, origin.loc ? Location(origin.loc) : builder.getLoc(),
                         flagOf(builder, value), origin.reason);
  }

  Operation *carryFlags(Operation *op, ValueRange initial) {
    auto isReached = [&](Value value) { return origins.contains(value); };
    for (Region &region : op->getRegions()) {
      if (region.empty())
        continue;
      for (Value argument : llvm::filter_to_vector(region.getArguments(), isReached))
        flags[argument] = region.addArgument(IntegerType::get(op->getContext(), 1), op->getLoc());
    }
    SmallVector<Value> results(op->getResults());
    if (size_t count = llvm::count_if(results, isReached); count > 0 || !initial.empty())
      op = addFlags(op, initial, count);
    unsigned next = results.size();
    for (auto [old, result] : llvm::zip(results, op->getResults())) {
      if (!isReached(old))
        continue;
      // The old values are gone, and serve only as keys.
      Origin origin = origins.at(old);
      origins.erase(old);
      origins[result] = origin;
      flags[result] = op->getResult(next++);
      if (Value holds = conditions.lookup(old); conditions.erase(old))
        conditions[result] = holds;
    }
    for (Region &region : op->getRegions())
      for (Block &block : region)
        visit(block);
    return op;
  }

  DenseMap<Value, Origin> origins;
  /// The faults' own conditions, and whether each value is sound.
  DenseMap<Value, Value> conditions, flags;
};

void findSurelyUsed(Block &block, DenseSet<Value> &used) {
  auto isUsed = [&](Value value) { return used.contains(value); };
  for (Operation &op : llvm::reverse(block)) {
    for (Region &region : op.getRegions())
      for (Block &nested : region)
        findSurelyUsed(nested, used);
    bool hasEffect = !(isArithmetic(&op) || (isa<scf::IfOp>(op) && onlySpoilsResults(&op))) ||
                     llvm::any_of(op.getResults(), isUsed);
    for (OpOperand &use : op.getOpOperands()) {
      bool mayDiscard = isLogical(&op) ||
                        (isa<arith::SelectOp>(op) && use.getOperandNumber() > 0) ||
                        !llvm::all_of(receiversOf(use), isUsed);
      if (hasEffect && !mayDiscard && use.get().getParentBlock() == &block)
        used.insert(use.get());
    }
  }
}

} // namespace

SmallVector<Value> receiversOf(OpOperand &use) {
  Operation *op = use.getOwner(), *parent = op->getParentOp();
  unsigned position = use.getOperandNumber();
  if (auto loop = dyn_cast<scf::ForOp>(op); loop && position >= loop.getNumControlOperands())
    return {loop.getTiedLoopRegionIterArg(&use), loop.getTiedLoopResult(&use)};
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return {loop.getBeforeArguments()[position]};
  if (isa<scf::ConditionOp>(op) && position > 0)
    return {parent->getRegion(1).getArgument(position - 1), parent->getResult(position - 1)};
  if (!isa<scf::YieldOp>(op))
    return {};
  if (auto loop = dyn_cast<scf::ForOp>(parent))
    return {loop.getRegionIterArg(position), loop.getResult(position)};
  if (auto loop = dyn_cast<scf::WhileOp>(parent))
    return {loop.getBeforeArguments()[position]};
  return {parent->getResult(position)};
}

DenseSet<Value> findSurelyUsed(Block &block) {
  DenseSet<Value> used;
  findSurelyUsed(block, used);
  return used;
}

void assertWhereUsed(Block &block, ArrayRef<Fault> faults) {
  if (!faults.empty())
    Tracker(faults).visit(block);
}

} // namespace stickle::mlir_input
