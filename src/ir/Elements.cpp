#include "ir/Elements.h"

#include "dialect/nn/Ops.h"
#include "ir/Generics.h"

#include "mlir/IR/IRMapping.h"

namespace stickle::nn {

Shape loopsAt(linalg::GenericOp op, ArrayRef<Size> indices) {
  Shape loops(op.getNumLoops());
  for (auto [result, index] : llvm::zip_equal(resultMapOf(op).getResults(), indices))
    if (auto loop = dyn_cast<AffineDimExpr>(result))
      loops[loop.getPosition()] = index;
  return loops;
}

Shape sliceIndices(OffsetSizeAndStrideOpInterface slice, ArrayRef<Size> indices) {
  Shape whole;
  for (auto [index, offset, stride] :
       llvm::zip_equal(indices, slice.getMixedOffsets(), slice.getMixedStrides()))
    whole.push_back(Size::of(offset) + index * Size::of(stride));
  return whole;
}

Value extract(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> indices) {
  return tensor::ExtractOp::create(
      builder, tensor,
      llvm::map_to_vector(indices, [&](const Size &i) { return i.build(builder); }));
}

std::optional<Shape> indicesInSource(Operation *view, ArrayRef<Size> indices) {
  if (auto reshape = dyn_cast_if_present<ReshapeOp>(view))
    return reshapeIndices(indices, shapeOf(reshape), shapeOf(reshape.getSource()));
  if (auto slice = dyn_cast_if_present<tensor::ExtractSliceOp>(view);
      slice && slice.getSourceType().getRank() == std::ssize(indices))
    return sliceIndices(slice, indices);
  if (auto copy = dyn_cast_if_present<linalg::GenericOp>(view); copy && isCopy(copy))
    return evaluate(copy.getIndexingMapsArray().front(), loopsAt(copy, indices));
  return std::nullopt;
}

Value computeElement(ImplicitLocOpBuilder &builder, linalg::GenericOp op, ArrayRef<Size> indices,
                     function_ref<Value(Value, ArrayRef<Size>)> read) {
  Shape loops = loopsAt(op, indices);
  IRMapping mapping;
  for (OpOperand *input : op.getDpsInputOperands()) {
    Value value = input->get();
    if (isa<TensorType>(value.getType()))
      value = read(value, evaluate(op.getMatchingIndexingMap(input), loops));
    mapping.map(op.getMatchingBlockArgument(input), value);
  }
  for (Operation &step : op.getBody()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(step))
      mapping.map(index, loops[index.getDim()].build(builder));
    else
      builder.clone(step, mapping);
  }
  return mapping.lookupOrDefault(op.getBody()->getTerminator()->getOperand(0));
}

} // namespace stickle::nn
