#include "ir/Nodes.h"

#include "dialect/nn/Ops.h"
#include "ir/Attention.h"
#include "ir/Constants.h"
#include "ir/Dequantization.h"
#include "ir/TripCount.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/FormatVariadic.h"

namespace stickle::nn {
namespace {

SetVector<NodeLocAttr> nodesAt(Location loc) {
  SetVector<NodeLocAttr> nodes;
  loc->walk([&](Location part) {
    if (auto node = dyn_cast<NodeLocAttr>(LocationAttr(part)))
      nodes.insert(node);
    return WalkResult::advance();
  });
  return nodes;
}

int64_t countFlopsOfStep(Operation &step) {
  // A subtraction for its zero point, and a multiplication for its scale.
  if (isa<DequantizeOp>(step))
    return step.getNumOperands() - 1;
  return !isa<arith::ConstantOp, CastOpInterface, linalg::IndexOp, tensor::ExtractOp>(step) &&
         step.getNumResults() > 0 && !step.getResult(0).getType().isIndex();
}

/// Whether `op` centres bytes for a product while its node also dequantizes them for other readers.
/// The model asks for that subtraction only once.
bool repeatsCentring(Operation *op) {
  std::optional<Dequantization> own = matchDequantization(op->getResult(0));
  return own && own->centresBytes() &&
         llvm::any_of(own->stored->get().getUsers(), [&](Operation *user) {
           auto other = user->getLoc() == op->getLoc() && user->getNumResults() == 1
                            ? matchDequantization(user->getResult(0))
                            : std::nullopt;
           return other && !other->centresBytes();
         });
}

} // namespace

Size countFlopsOfOneRun(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    int64_t perElement = 0;
    for (Operation &step : structured.getBlock()->without_terminator())
      perElement += countFlopsOfStep(step);
    return product(loopSizesOf(op)) * perElement;
  }
  if (auto layer = dyn_cast<RecurrentOp>(op)) {
    Shape x = shapeOf(layer.getX());
    return x[0] * x[1] * 2 *
           (product(shapeOf(layer.getWeights())) + product(shapeOf(layer.getHiddenWeights())));
  }
  if (auto forest = dyn_cast<ForestOp>(op))
    return sizeOf(forest.getKeys(), 0) * sizeOf(forest.getTrees(), 0) *
           sizeOf(forest.getLeaves(), 1);
  // Maximum, difference, exponential, sum and quotient.
  constexpr int64_t kSoftmax = 5;
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op))
    return product(shapeOf(softmax.getInput())) * kSoftmax;
  if (auto attention = dyn_cast<AttentionOp>(op)) {
    Size perScore =
        2 * (sizeOf(attention.getKeys(), 3) + sizeOf(attention.getValues(), 3)) + kSoftmax;
    for (Operation &step : attention.getBody()->without_terminator())
      perScore += countFlopsOfStep(step);
    return product(shapeOfScores(attention)) * perScore;
  }
  return 0;
}

Location nodeLocation(MLIRContext *context, unsigned id, StringRef name, StringRef op) {
  return NodeLocAttr::get(context, id, StringAttr::get(context, name),
                          StringAttr::get(context, op));
}

SmallVector<unsigned> nodeIdsAt(Location loc) {
  return llvm::map_to_vector(nodesAt(loc), [](NodeLocAttr node) { return node.getId(); });
}

std::string describeNode(Location loc) {
  SetVector<NodeLocAttr> nodes = nodesAt(loc);
  if (nodes.empty())
    return {};
  return llvm::formatv("{0} '{1}'", nodes[0].getOp().strref(), nodes[0].getName().strref());
}

Size countRuns(Operation *op) {
  Size runs = 1;
  while ((op = op->getParentOp()))
    if (isa<scf::ForOp, scf::WhileOp>(op))
      runs *= estimateTrips(op);
  return runs;
}

int64_t countFlops(Operation *op) {
  return std::max<int64_t>((countFlopsOfOneRun(op) * countRuns(op)).estimate(), 0);
}

NodeTable collectNodes(ModuleOp module) {
  NodeTable table;
  ConstantAnalysis constants;
  module.walk([&](Operation *op) {
    if (op->getNumResults() == 0 || !isa<TensorType>(op->getResultTypes().front()) ||
        isa<tensor::EmptyOp, tensor::CastOp, ReshapeOp>(op) ||
        constants.isConstant(op->getResult(0)))
      return;
    SetVector<NodeLocAttr> nodes = nodesAt(op->getLoc());
    if (nodes.empty())
      return;
    NodeLocAttr node = nodes.front();
    auto entry = table.try_emplace(node.getId(),
                                   Node{node.getId(), node.getName().str(), node.getOp().str()});
    entry.first->second.flops += repeatsCentring(op) ? 0 : countFlops(op);
  });
  return table;
}

} // namespace stickle::nn
