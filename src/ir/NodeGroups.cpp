#include "ir/NodeGroups.h"

#include "dialect/nn/attention/Ops.h"
#include "ir/Nodes.h"
#include "ir/PureCalls.h"
#include "ir/Views.h"

namespace stickle::nn {
namespace {

bool computes(Operation *op) {
  return (isa<linalg::GenericOp, linalg::SoftmaxOp, AttentionOp, RecurrentOp, LoopsOp, ForestOp>(
              op) ||
          isPureCall(op)) &&
         op->getNumResults() > 0 && !movesData(op);
}

} // namespace

std::vector<NodeGroup> groupByNode(ModuleOp module, ConstantAnalysis &constants) {
  std::vector<NodeGroup> groups;
  std::map<unsigned, size_t> byNode;
  module.walk([&](Operation *op) {
    if (!computes(op) || constants.isConstant(op->getResult(0)))
      return;
    SmallVector<unsigned> ids = nodeIdsAt(op->getLoc());
    size_t index = groups.size();
    if (!ids.empty())
      index = byNode.try_emplace(ids.front(), index).first->second;
    if (index == groups.size())
      groups.emplace_back();
    groups[index].ids.insert_range(ids);
    groups[index].ops.insert(op);
  });
  return groups;
}

} // namespace stickle::nn
