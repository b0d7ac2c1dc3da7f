// Which nodes of a graph depend on which.
#pragma once

#include "import/onnx/file/Proto.h"

namespace stickle::onnx {

/// Appends the names that a node reads, its subgraphs' included.
void collectUses(const NodeProto &node, SmallVector<StringRef> &uses);

/// The nodes in the file's order, except that each follows those whose outputs it reads.
std::vector<const NodeProto *> sortNodes(const GraphProto &graph);

} // namespace stickle::onnx
