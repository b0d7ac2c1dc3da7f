#include "cpu/fuse/AccessAnalysis.h"

#include "cpu/codegen/Memory.h"
#include "ir/Storage.h"

#include "mlir/Dialect/UB/IR/UBOps.h"

namespace stickle::cpu {

AccessAnalysis::AccessAnalysis(const FusedGroup &group, const OpSet &inlined,
                               KernelLibrary &library)
    : kernel(library, inlined, group.root, group.root->getLoc()),
      domain(group.schedule ? nn::shapeOf(group.anchor->getResult(0)) : group.domain()) {
  for (const Size &size : domain) {
    counters.push_back(ub::PoisonOp::create(kernel.builder, kernel.builder.getIndexType()));
    indices.push_back(size == 1 ? 0 : Size::symbol(counters.back()));
  }
  ElementEmitter elements(kernel, &trace);
  if (group.schedule) {
    Value sums = group.anchor->getResult(0);
    elements.define(sums, zeroOf(kernel.builder, getElementTypeOrSelf(sums)));
  }
  group.write(elements, group.schedule ? group.indicesOfAnchor(indices) : indices);
}

bool AccessAnalysis::prefersLanesInReduction() const {
  auto innermost = llvm::find_if(llvm::reverse(indices), [](const Size &i) { return i != 0; });
  if (innermost == indices.rend())
    return trace.reduces;
  Value counter = counters[indices.rend() - innermost - 1];
  // Lanes cannot have loops of different lengths.
  if (trace.partLength.dependsOn(counter))
    return true;
  return llvm::any_of(trace.loads, [&](const Trace::Load &load) {
    std::optional<Size> stride = load.position.strideAlong(counter);
    // A window that only steps over a few elements is better off with lanes along the result.
    bool isNear = stride && stride->constant() && stride->estimate() < 4;
    return load.reductionCounter && !isNear &&
           load.position.strideAlong(load.reductionCounter) == Size(1);
  });
}

bool AccessAnalysis::canMerge(unsigned outer, unsigned inner, const Size &innerSize) const {
  auto continues = [&](const Size &index) {
    std::optional<Size> step = index.strideAlong(counters[inner]);
    return step && !step->dependsOn(counters[outer]) &&
           index.strideAlong(counters[outer]) == *step * innerSize;
  };
  return continues(trace.partLength) && llvm::all_of(trace.indices, continues) &&
         llvm::all_of(trace.loads,
                      [&](const Trace::Load &load) { return continues(load.position); });
}

bool AccessAnalysis::readsTransposed(unsigned outer, unsigned inner) const {
  return llvm::any_of(trace.loads, [&](const Trace::Load &load) {
    return !load.indirect && load.position.strideAlong(counters[outer]) == Size(1) &&
           load.position.dependsOn(counters[inner]);
  });
}

bool AccessAnalysis::reducesAcross(int64_t bytes, int64_t minElements) const {
  return llvm::any_of(trace.loads, [&](const Trace::Load &load) {
    std::optional<Size> stride =
        load.reductionCounter ? load.position.strideAlong(load.reductionCounter) : std::nullopt;
    return stride && !load.indirect &&
           nn::product(nn::shapeOf(load.tensor)).estimate() >= minElements &&
           stride->estimate() * nn::storageBytes(getElementTypeOrSelf(load.tensor)) >= bytes;
  });
}

bool AccessAnalysis::isGather(const Trace::Load &load) const {
  bool isComputed = false;
  load.position.substitute([&](Value symbol) {
    isComputed |= isOwn(symbol) && !llvm::is_contained(counters, symbol);
    return Size(1);
  });
  return isComputed;
}

bool AccessAnalysis::isEvenAlong(unsigned axis) const {
  return llvm::all_of(trace.loads, [&](const Trace::Load &load) {
    return !isGather(load) && load.position.strideAlong(counters[axis]);
  });
}

bool AccessAnalysis::sharesIndices(unsigned outer, unsigned inner) const {
  auto anyAlong = [&](unsigned axis, bool amongGathers) {
    return llvm::any_of(trace.loads, [&](const Trace::Load &load) {
      return isGather(load) == amongGathers && load.position.dependsOn(counters[axis]);
    });
  };
  return anyAlong(inner, false) && !anyAlong(inner, true) && anyAlong(outer, true) &&
         !anyAlong(outer, false);
}

int64_t AccessAnalysis::periodAlong(unsigned axis) const {
  constexpr int64_t kMaxPeriod = 8;
  Value counter = counters[axis];
  for (int64_t period = 1; period <= kMaxPeriod; ++period) {
    auto stretch = [&](Value symbol) {
      return Size::symbol(symbol) * (symbol == counter ? period : 1);
    };
    if (llvm::all_of(trace.loads, [&](const Trace::Load &load) {
          return load.position.substitute(stretch).strideAlong(counter).has_value();
        }))
      return period;
  }
  return 1;
}

bool AccessAnalysis::isOwn(Value symbol) const {
  return Value(counters.front()).getParentRegion()->isAncestor(symbol.getParentRegion());
}

SmallVector<Size, 2> AccessAnalysis::marginsAlong(unsigned axis, const Size &index) const {
  SmallVector<Size, 2> margins;
  for (const Size &margin : trace.margins) {
    std::optional<Size> slope = margin.strideAlong(counters[axis]);
    bool isUsable = slope == Size(1) || slope == Size(-1);
    Size moved = margin.substitute([&](Value symbol) {
      isUsable &= symbol == counters[axis] || !isOwn(symbol);
      return symbol == counters[axis] ? index : Size::symbol(symbol);
    });
    if (isUsable)
      margins.push_back(moved);
  }
  return margins;
}

bool AccessAnalysis::readsOwnRow(Value tensor, ArrayRef<unsigned> rowAxes,
                                 const Size &rowLength) const {
  Size row;
  for (unsigned axis : rowAxes)
    row = row * domain[axis] + indices[axis];
  // Such a read is in bounds in the first row and in the last, so it cannot leave any row.
  return llvm::all_of(trace.loads, [&](const Trace::Load &load) {
    if (load.tensor != tensor)
      return true;
    Size within = load.position - row * rowLength;
    return !load.indirect &&
           llvm::none_of(rowAxes, [&](unsigned axis) { return within.dependsOn(counters[axis]); });
  });
}

} // namespace stickle::cpu
