// An nn.loops is nearly its own kernel already. It comes to reach memory through pointers, and the
// loops that ir/LoopMarks.h marks go to threads and to vectors.
#include "cpu/schedule/Schedules.h"

#include "ir/LoopMarks.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace stickle::cpu {
namespace {

bool isMarked(scf::ForOp loop, StringRef mark) {
  return loop->hasAttr(mark) && isZeroInteger(loop.getLowerBound()) &&
         isOneInteger(loop.getStep()) && loop.getNumResults() == 0 &&
         loop.getInductionVar().getType().isIndex();
}

bool isInside(Operation *op, Value value) {
  return op->isAncestor(value.getParentRegion()->getParentOp());
}

/// The loop whose iterations are the work items, or null.
scf::ForOp findSharedLoop(nn::LoopsOp op) {
  auto effects = llvm::make_filter_range(
      *op.getBody(), [](Operation &step) { return !isMemoryEffectFree(&step); });
  auto loop = llvm::hasSingleElement(effects) ? dyn_cast<scf::ForOp>(*effects.begin()) : nullptr;
  return loop && isMarked(loop, nn::kThreadsAttr) && !isInside(op, loop.getUpperBound()) ? loop
                                                                                         : nullptr;
}

/// A scatter's items all look at every update, and each applies those that it owns:
///
///   for item { for update { if (ownerOf(update) == item) { ... } } }
///
/// Gives that comparison, if the item has no other part in the loop.
arith::CmpIOp findOwnershipTest(scf::ForOp shared) {
  Value item = shared.getInductionVar();
  auto test = item.hasOneUse() ? dyn_cast<arith::CmpIOp>(*item.user_begin()) : nullptr;
  if (!test || test.getPredicate() != arith::CmpIPredicate::eq || !test->hasOneUse())
    return nullptr;
  auto branch = dyn_cast<scf::IfOp>(*test->user_begin());
  if (!branch || branch.elseBlock())
    return nullptr;
  WalkResult stores = shared.walk([&](memref::StoreOp store) {
    return branch->isAncestor(store) ? WalkResult::advance() : WalkResult::interrupt();
  });
  return stores.wasInterrupted() ? nullptr : test;
}

/// A count that varies inside `op` is taken as it first is.
Size countSteps(nn::LoopsOp op, Block &block) {
  constexpr int64_t kAssumedLanes = 8;
  Size steps;
  for (Operation &step : block) {
    Size inner;
    for (Region &region : step.getRegions())
      for (Block &nested : region)
        inner += countSteps(op, nested);
    if (auto loop = dyn_cast<scf::ForOp>(step)) {
      Size count = Size::of(loop.getUpperBound()).substitute([&](Value symbol) {
        return isInside(op, symbol) ? 0 : Size::symbol(symbol);
      });
      if (loop->hasAttr(nn::kLanesAttr))
        count = count.ceilDiv(kAssumedLanes);
      if (!loop->hasAttr(nn::kThreadsAttr) || !findOwnershipTest(loop))
        inner *= count;
    }
    steps += inner + 1;
  }
  return steps;
}

class LoopsWriter {
public:
  LoopsWriter(Kernel &kernel, nn::LoopsOp op)
      : kernel(kernel), builder(kernel.builder), tensors(op.getInputs()) {
    llvm::append_range(tensors, op.getResults());
  }

  /// Runs only the items of one call.
  void share(scf::ForOp loop) {
    builder.setInsertionPoint(loop);
    Expr begin = exprOf(builder, kernel.begin()), end = exprOf(builder, kernel.end());
    arith::CmpIOp test = findOwnershipTest(loop);
    if (!test) {
      loop.setLowerBound(begin);
      return loop.setUpperBound(end);
    }
    // One pass serves them all, so a single thread loses nothing.
    loop.setUpperBound(loop.getStep());
    builder.setInsertionPoint(test);
    Expr owner(builder, test.getLhs() == loop.getInductionVar() ? test.getRhs() : test.getLhs());
    test.replaceAllUsesWith(Value((owner >= begin) & (owner < end)));
    test.erase();
  }

  void vectorize(scf::ForOp loop) {
    builder.setInsertionPoint(loop);
    Size count = Size::of(loop.getUpperBound());
    buildVectorLoop(builder, 0, count, chooseWidth(count, kernel.lanes(), 1), {},
                    [&](VectorContext lanes, ValueRange) {
                      writeIteration(loop, lanes);
                      return Values();
                    });
    loop.erase();
  }

  void usePointer(Operation *access) {
    builder.setInsertionPoint(access);
    if (auto load = dyn_cast<memref::LoadOp>(access))
      load.replaceAllUsesWith(VectorContext().load(builder, addressOf(load, Size::symbol)));
    else if (auto store = dyn_cast<memref::StoreOp>(access))
      VectorContext().store(builder, store.getValue(), addressOf(store, Size::symbol));
    else if (auto dim = dyn_cast<memref::DimOp>(access))
      dim.replaceAllUsesWith(
          nn::sizeOf(tensorOf(dim.getSource()), *dim.getConstantIndex()).build(builder));
    else
      return;
    access->erase();
  }

private:
  void writeIteration(scf::ForOp loop, VectorContext &lanes) {
    IRMapping values;
    values.map(loop.getInductionVar(), lanes.build(builder, lanes.index()));
    auto valueOf = [&](Value own) { return values.lookupOrDefault(own); };
    auto indexOf = [&](Value index) {
      return Size::of(index).substitute([&](Value symbol) {
        return symbol == loop.getInductionVar() ? lanes.index()
                                                : lanes.name(builder, valueOf(symbol));
      });
    };
    for (Operation &step : loop.getBody()->without_terminator()) {
      if (auto load = dyn_cast<memref::LoadOp>(step))
        values.map(load.getResult(), lanes.load(builder, addressOf(load, indexOf)));
      else if (auto store = dyn_cast<memref::StoreOp>(step))
        lanes.store(builder, valueOf(store.getValue()), addressOf(store, indexOf));
      else
        values.map(step.getResults(),
                   lanes.apply(builder, step, llvm::map_to_vector(step.getOperands(), valueOf))
                       ->getResults());
    }
  }

  Value tensorOf(Value buffer) const { return tensors[cast<BlockArgument>(buffer).getArgNumber()]; }

  template <typename Access> Address addressOf(Access access, function_ref<Size(Value)> indexOf) {
    Value tensor = tensorOf(access.getMemRef());
    Shape indices = llvm::map_to_vector<4>(access.getIndices(), indexOf);
    return kernel.addressOf(tensor, nn::linearize(indices, nn::shapeOf(tensor)));
  }

  Kernel &kernel;
  ImplicitLocOpBuilder &builder;
  Values tensors;
};

} // namespace

Size cyclesOf(nn::LoopsOp op) {
  constexpr int64_t kStepsPerCycle = 4;
  return findSharedLoop(op) ? countSteps(op, *op.getBody()).floorDiv(kStepsPerCycle) : 0;
}

Size writeLoops(Kernel &kernel, nn::LoopsOp op) {
  for (auto [result, initial] : llvm::zip_equal(op.getResults(), op.getOutputs()))
    kernel.addOutput(result, initial);
  scf::ForOp shared = findSharedLoop(op);
  Size items = shared ? Size::of(shared.getUpperBound()) : 1;
  Block *body = kernel.builder.getInsertionBlock();
  body->getOperations().splice(body->end(), op.getBody()->getOperations());

  LoopsWriter writer(kernel, op);
  if (shared)
    writer.share(shared);
  body->walk([&](scf::ForOp loop) {
    auto isPlain = [](Operation &step) { return step.getNumRegions() == 0; };
    if (loop != shared && isMarked(loop, nn::kLanesAttr) && llvm::all_of(*loop.getBody(), isPlain))
      writer.vectorize(loop);
  });
  body->walk([&](Operation *access) { writer.usePointer(access); });
  return items;
}

} // namespace stickle::cpu
