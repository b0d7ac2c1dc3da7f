// The labels that a classifier lists in its attributes: as integers under a name that differs from
// operator to operator, which is `integerList` here, or as strings.
#pragma once

#include "import/onnx/Node.h"

namespace stickle::onnx {

/// Refuses a classifier that has no label.
int64_t countClasses(Node &node, StringRef integerList);
/// The label of each of `classes`, which are positions in the list and must be in range.
GraphValue chooseLabels(Node &node, StringRef integerList, const Tensor &classes);

} // namespace stickle::onnx
