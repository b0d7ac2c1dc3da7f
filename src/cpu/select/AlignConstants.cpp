// Transposes the constant operands of a generic, so that its kernel can load vectors from them.
#include "cpu/select/Passes.h"

#include "cpu/select/Selection.h"
#include "ir/Constants.h"
#include "ir/Tensors.h"

namespace stickle::cpu {
namespace {

/// Vectors will run along the loop in which the main run-time input is contiguous, so the constants
/// follow that.
void align(linalg::GenericOp op, nn::ConstantAnalysis &constants) {
  AffineMap result = nn::resultMapOf(op);
  AffineExpr lane;
  for (OpOperand *input : op.getDpsInputOperands()) {
    ArrayRef<AffineExpr> indices = op.getMatchingIndexingMap(input).getResults();
    if (indices.empty() || constants.isConstant(input->get()))
      continue;
    auto loop = dyn_cast<AffineDimExpr>(indices.back());
    if (loop &&
        (result.isFunctionOfDim(loop.getPosition()) ? loop == result.getResults().back() : !lane))
      lane = loop;
  }
  for (OpOperand *input : op.getDpsInputOperands()) {
    if (!lane || !constants.isConstant(input->get()))
      continue;
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    Contraction::Factor operand{input->get(), op.getMatchingIndexingMap(input)};
    moveInnermost(builder, operand, lane);
    nn::setOperand(op, *input, operand.tensor, operand.map);
  }
}

} // namespace

void moveInnermost(ImplicitLocOpBuilder &builder, Contraction::Factor &constant, AffineExpr loop) {
  std::optional<unsigned> axis = constant.map.getResultPosition(loop);
  nn::Shape shape = nn::shapeOf(constant.tensor);
  if (!axis || nn::product(ArrayRef(shape).drop_front(*axis + 1)) == 1)
    return;
  auto order = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  std::rotate(order.begin() + *axis, order.begin() + *axis + 1, order.end());
  constant.tensor = nn::transpose(builder, constant.tensor, order);
  constant.tensor.getDefiningOp()->setAttr(nn::kPrecomputeAttr, builder.getUnitAttr());
  constant.map = constant.map.dropResult(*axis).insertResult(loop, shape.size() - 1);
}

LogicalResult alignConstants(ModuleOp module) {
  nn::ConstantAnalysis constants;
  module.walk([&](linalg::GenericOp op) {
    if (!constants.isConstant(op.getResult(0)))
      align(op, constants);
  });
  return success();
}

} // namespace stickle::cpu
