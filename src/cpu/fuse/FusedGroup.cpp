#include "cpu/fuse/FusedGroup.h"

#include "dialect/nn/Ops.h"
#include "ir/Elements.h"
#include "ir/Nodes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace stickle::cpu {

Shape FusedGroup::domain() const {
  auto insert = dyn_cast<tensor::InsertSliceOp>(root);
  return nn::shapeOf(insert ? insert->getOperand(0) : root->getResult(0));
}

Shape FusedGroup::indicesOfAnchor(ArrayRef<Size> indices) const {
  return nn::reshapeIndices(indices, nn::shapeOf(anchor->getResult(0)), domain());
}

void FusedGroup::write(ElementEmitter &elements, ArrayRef<Size> indices) const {
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(root))
    return elements.store(elements.at(insert.getSource(), indices), insert,
                          nn::sliceIndices(insert, indices));
  Values values = elements.compute(root, indices);
  elements.store(values.front(), root->getResult(0), indices);
  for (OpResult result : root->getResults().drop_front()) {
    auto generic = cast<linalg::GenericOp>(root);
    elements.store(
        values[result.getResultNumber()], result,
        nn::evaluate(generic.getIndexingMapMatchingResult(result), nn::loopsAt(generic, indices)));
  }
}

void FusedGroup::writeFromSum(ElementEmitter &elements, Value sum, ArrayRef<Size> indices) const {
  elements.defineSum(cast<DestinationStyleOpInterface>(anchor), sum, indices);
  write(elements, indicesOfAnchor(indices));
}

void FusedGroup::addOutputsTo(Kernel &kernel) const {
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(root))
    return kernel.addOutput(insert, insert.getDest());
  for (Value result : root->getResults())
    kernel.addOutput(result);
}

Size FusedGroup::cycles() const {
  // In eighths of a cycle per element, which is one vector instruction.
  constexpr int64_t kMove = 4, kDequantize = 4, kFunction = 16;
  Size eighths = nn::product(domain()) * kMove;
  if (schedule)
    eighths += schedule->eighthsOfCycles();
  for (Operation *member : members) {
    auto generic = dyn_cast<linalg::GenericOp>(member);
    if (!generic)
      continue;
    int64_t steps = 0;
    for (Operation &op : generic.getBody()->without_terminator())
      steps += isa<nn::DequantizeOp>(op)                                ? kDequantize
               : isa<math::MathDialect, nn::NNDialect>(op.getDialect()) ? kFunction
                                                                        : 1;
    eighths += nn::product(nn::loopSizesOf(generic)) * steps;
  }
  return eighths.floorDiv(8);
}

Size FusedGroup::flops() const {
  Size total;
  for (Operation *member : members)
    total += schedule && member == anchor ? schedule->flops() : nn::countFlopsOfOneRun(member);
  return total;
}

} // namespace stickle::cpu
