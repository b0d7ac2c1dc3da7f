// Reads the trees that the operators of ai.onnx.ml list in their attributes.
#pragma once

#include "import/forest/Forest.h"
#include "import/onnx/Node.h"

namespace stickle::onnx {

/// A list of floats, or the tensor that opset 3 allows in its place. Empty if both are absent.
std::vector<double> realsOrTensor(Node &node, const std::string &name);

/// The form of opsets 1 to 4. The weights' attributes start with `prefix`: "class" or "target".
forest::Forest readTreesById(Node &node, const std::string &prefix);
/// The form of TreeEnsemble.
forest::Forest readTreesByPosition(Node &node);

} // namespace stickle::onnx
