// A forest's kernel tests nothing, so the verifier shows that each walk ends and stays in bounds.
#include "dialect/nn/Ops.h"

#include "dialect/nn/ConstantElements.h"
#include "dialect/nn/ForestNode.h"

namespace stickle::nn {
namespace {

LogicalResult verifyNodes(ForestOp op, ArrayRef<uint64_t> words) {
  ForestNodeFormat format(op.getKeys().getType().getDimSize(1), op.getKeyBits());
  if (!format.reaches(0))
    return op.emitOpError("has too many keys for a node's 64 bits");
  uint64_t leafCount = op.getLeaves().getType().getDimSize(0);
  for (auto [position, word] : llvm::enumerate(words)) {
    auto [distance, operand, slot] = format.unpack(word);
    if (distance == 0 && (slot != 0 || operand >= leafCount))
      return op.emitOpError() << "needs node " << position << " to be one of its leaves";
    if (slot >= format.slotCount)
      return op.emitOpError() << "lacks the key that node " << position << " tests";
    if (distance > 0 && (!format.reaches(distance) || position + distance + 1 >= words.size()))
      return op.emitOpError() << "lacks the children of node " << position;
  }
  return success();
}

LogicalResult verifyTrees(ForestOp op, ArrayRef<int32_t> trees) {
  int64_t spareColumns = op.getType().getDimSize(1) - op.getLeaves().getType().getDimSize(1);
  for (size_t tree : llvm::seq(trees.size() / 2)) {
    int32_t root = trees[2 * tree], column = trees[2 * tree + 1];
    if (root < 0 || root >= op.getNodes().getType().getDimSize(0))
      return op.emitOpError() << "lacks the root of tree " << tree;
    if (column < 0 || column > spareColumns)
      return op.emitOpError() << "lacks the columns that tree " << tree << " adds to";
  }
  return success();
}

} // namespace

LogicalResult ForestOp::verify() {
  RankedTensorType keys = getKeys().getType(), leaves = getLeaves().getType(), result = getType();
  if (keys.isDynamicDim(1) || result.isDynamicDim(1) || !leaves.hasStaticShape())
    return emitOpError("can leave only the number of rows dynamic");
  if (keys.getDimSize(0) != result.getDimSize(0))
    return emitOpError("needs a row of keys for each row of its result");
  if (leaves.getElementType() != result.getElementType())
    return emitOpError("needs leaves of its result's type");
  auto words = readConstant<uint64_t>(getNodes());
  auto trees = readConstant<int32_t>(getTrees());
  if (!words || !trees || getTrees().getType().getDimSize(1) != 2)
    return emitOpError("needs constant nodes, and two constant numbers for each tree");
  return failure(failed(verifyNodes(*this, *words)) || failed(verifyTrees(*this, *trees)));
}

} // namespace stickle::nn
