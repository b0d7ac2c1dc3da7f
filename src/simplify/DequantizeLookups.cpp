// A lookup in a large dequantized table dequantizes only the elements that it reads:
//
//   tensor.extract dequantize(%bytes, %scales)[%row, %i]
//     →   nn.dequantize (tensor.extract %bytes[%row, %i]) scale(tensor.extract %scales[%row])
//
// A slice whose position is known only at run time is such a lookup too.
#include "simplify/Passes.h"

#include "ir/Constants.h"
#include "ir/Dequantization.h"
#include "ir/Generics.h"
#include "ir/Tensors.h"

#include "mlir/IR/IRMapping.h"

namespace stickle::simplify {
namespace {

using nn::Shape;
using nn::Size;

Value extract(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> indices) {
  return tensor::ExtractOp::create(
      builder, tensor,
      llvm::map_to_vector(indices, [&](const Size &i) { return i.build(builder); }));
}

/// Repeats, for one element, the ops that nn::isLargeDequantized found.
Value computeElement(ImplicitLocOpBuilder &builder, Value tensor, Shape indices) {
  if (auto reshape = tensor.getDefiningOp<nn::ReshapeOp>())
    return computeElement(
        builder, reshape.getSource(),
        nn::reshapeIndices(indices, nn::shapeOf(tensor), nn::shapeOf(reshape.getSource())));
  if (auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>()) {
    for (auto [index, offset, stride] :
         llvm::zip_equal(indices, slice.getMixedOffsets(), slice.getMixedStrides()))
      index = Size::of(offset) + index * Size::of(stride);
    return computeElement(builder, slice.getSource(), indices);
  }
  auto op = tensor.getDefiningOp<linalg::GenericOp>();
  Shape loops = nn::evaluate(inversePermutation(nn::resultMapOf(op)), indices);
  bool readsStored = nn::matchDequantization(tensor).has_value();
  IRMapping mapping;
  for (OpOperand *input : op.getDpsInputOperands()) {
    Value value = input->get();
    Shape at = nn::evaluate(op.getMatchingIndexingMap(input), loops);
    if (isa<TensorType>(value.getType()))
      value = readsStored ? extract(builder, value, at) : computeElement(builder, value, at);
    mapping.map(op.getMatchingBlockArgument(input), value);
  }
  for (Operation &step : op.getBody()->without_terminator())
    builder.clone(step, mapping);
  return mapping.lookupOrDefault(op.getBody()->getTerminator()->getOperand(0));
}

Shape symbolsOf(ValueRange indices) { return llvm::map_to_vector<4>(indices, Size::symbol); }

} // namespace

LogicalResult dequantizeLookups(ModuleOp module) {
  // Replaced ops stay until the clean-up, so that the analysis never meets a reused address.
  nn::ConstantAnalysis constants;
  auto isTable = [&](Value tensor) {
    return nn::isLargeDequantized(tensor) && constants.isConstant(tensor);
  };
  module.walk([&](tensor::ExtractOp op) {
    auto reader = op->getParentOfType<linalg::GenericOp>();
    if (!reader || !isTable(op.getTensor()) || constants.isConstant(reader.getResult(0)))
      return;
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    op.replaceAllUsesWith(computeElement(builder, op.getTensor(), symbolsOf(op.getIndices())));
  });
  module.walk([&](tensor::ExtractSliceOp op) {
    if (!isTable(op.getSource()) || constants.isConstant(op))
      return;
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    Value rows = nn::generate(builder, nn::shapeOf(op), op.getType().getElementType(),
                              [&](ImplicitLocOpBuilder &inner, ValueRange indices) {
                                return computeElement(inner, op, symbolsOf(indices));
                              });
    op.replaceAllUsesWith(nn::reshapeLike(builder, rows, op));
  });
  return success();
}

} // namespace stickle::simplify
