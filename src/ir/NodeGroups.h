// The ops that do arithmetic when the model runs, grouped by the user's nodes.
#pragma once

#include "ir/Constants.h"

namespace stickle::nn {

struct NodeGroup {
  /// The node, and any that were merged into it.
  SetVector<unsigned> ids;
  /// In the order in which they run.
  SetVector<Operation *> ops;
};

/// In the order of their first ops.
std::vector<NodeGroup> groupByNode(ModuleOp module, ConstantAnalysis &constants);

} // namespace stickle::nn
