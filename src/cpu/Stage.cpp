#include "cpu/Stage.h"

#include "cpu/Memory.h"
#include "dialect/nn/Ops.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

namespace stickle::cpu {

Shape Stage::domain() const {
  auto insert = dyn_cast<tensor::InsertSliceOp>(root);
  return nn::shapeOf(insert ? insert->getOperand(0) : root->getResult(0));
}

Shape Stage::indicesOfHeavy(ArrayRef<Size> indices) const {
  return nn::reshapeIndices(indices, nn::shapeOf(heavy->getResult(0)), domain());
}

void Stage::write(Elements &elements, ArrayRef<Size> indices) const {
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(root))
    return elements.store(elements.at(insert.getSource(), indices), insert,
                          sliceIndices(insert, indices));
  Values values = elements.compute(root, indices);
  elements.store(values.front(), root->getResult(0), indices);
  for (OpResult result : root->getResults().drop_front()) {
    auto generic = cast<linalg::GenericOp>(root);
    elements.store(
        values[result.getResultNumber()], result,
        nn::evaluate(generic.getIndexingMapMatchingResult(result), loopsAt(generic, indices)));
  }
}

void Stage::writeFromSum(Elements &elements, Value sum, ArrayRef<Size> indices) const {
  elements.defineSum(cast<DestinationStyleOpInterface>(heavy), sum, indices);
  write(elements, indicesOfHeavy(indices));
}

void Stage::addOutputsTo(Kernel &kernel) const {
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(root))
    return kernel.addOutput(insert, insert.getDest());
  for (Value result : root->getResults())
    kernel.addOutput(result);
}

Size Stage::cycles() const {
  // In eighths of a cycle per element, which is one vector instruction.
  constexpr int64_t kMove = 4, kFunction = 16;
  Size eighths = nn::product(domain()) * kMove;
  for (Operation *member : members) {
    if (auto convolution = dyn_cast<WinogradOp>(member))
      eighths += nn::product(nn::shapeOf(convolution)) * nn::sizeOf(convolution.getInput(), 3) * 2;
    auto generic = dyn_cast<linalg::GenericOp>(member);
    if (!generic)
      continue;
    int64_t steps = 0;
    for (Operation &op : generic.getBody()->without_terminator())
      steps += isa<math::MathDialect, nn::NNDialect>(op.getDialect()) ? kFunction : 1;
    Size iterations = nn::product(nn::loopSizesOf(generic));
    if (!usesTile() || member != heavy) {
      eighths += iterations * steps;
      continue;
    }
    // With few rows, fetching the factors takes longer than multiplying them.
    eighths += iterations.floorDiv(2);
    std::array<nn::Factor, 2> factors = *nn::matchMultiplyAdd(generic);
    for (const nn::Factor &factor : factors)
      eighths += nn::product(nn::shapeOf(factor.operand->get()));
  }
  return eighths.floorDiv(8);
}

Survey::Survey(const Stage &stage, const OpSet &inlined, KernelLibrary &library)
    : kernel(library, stage.root, stage.root->getLoc()), domain(stage.domain()) {
  for (const Size &size : domain) {
    counters.push_back(ub::PoisonOp::create(kernel.builder, kernel.builder.getIndexType()));
    indices.push_back(size == 1 ? 0 : Size::symbol(counters.back()));
  }
  Elements elements(kernel, inlined, &trace);
  if (stage.usesTile()) {
    Value sums = stage.heavy->getResult(0);
    elements.define(sums, zeroOf(kernel.builder, getElementTypeOrSelf(sums)));
  }
  stage.write(elements, indices);
}

bool Survey::prefersLanesInReduction() const {
  auto innermost = llvm::find_if(llvm::reverse(indices), [](const Size &i) { return i != 0; });
  if (innermost == indices.rend())
    return trace.reduces;
  Value counter = counters[indices.rend() - innermost - 1];
  return llvm::any_of(trace.loads, [&](const Trace::Load &load) {
    std::optional<Size> stride = load.position.strideAlong(counter);
    // A window that only steps over a few elements is better off with lanes along the result.
    bool isNear = stride && stride->constant() && stride->estimate() < 4;
    return load.reductionCounter && !isNear &&
           load.position.strideAlong(load.reductionCounter) == Size(1);
  });
}

bool Survey::canMerge(unsigned outer, unsigned inner, const Size &innerSize) const {
  auto continues = [&](const Size &index) {
    std::optional<Size> step = index.strideAlong(counters[inner]);
    return step && !step->dependsOn(counters[outer]) &&
           index.strideAlong(counters[outer]) == *step * innerSize;
  };
  return llvm::all_of(trace.indices, continues) &&
         llvm::all_of(trace.loads,
                      [&](const Trace::Load &load) { return continues(load.position); });
}

bool Survey::readsTransposed(unsigned outer, unsigned inner) const {
  return llvm::any_of(trace.loads, [&](const Trace::Load &load) {
    return !load.indirect && load.position.strideAlong(counters[outer]) == Size(1) &&
           load.position.dependsOn(counters[inner]);
  });
}

bool Survey::readsOwnRow(Value tensor, unsigned axes, const Size &rowLength) const {
  Size start =
      nn::linearize(ArrayRef(indices).take_front(axes), ArrayRef(domain).take_front(axes)) *
      rowLength;
  // Such a read is in bounds in the first row and in the last, so it cannot leave any row.
  return llvm::all_of(trace.loads, [&](const Trace::Load &load) {
    if (load.tensor != tensor)
      return true;
    Size within = load.position - start;
    return !load.indirect && llvm::none_of(ArrayRef(counters).take_front(axes), [&](Value counter) {
      return within.dependsOn(counter);
    });
  });
}

} // namespace stickle::cpu
