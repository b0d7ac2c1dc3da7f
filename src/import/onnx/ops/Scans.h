// Running totals along an axis.
#pragma once

#include "import/onnx/Node.h"

namespace stickle::onnx {

Tensor cumSum(Node &node);
Tensor cumProd(Node &node);
Tensor logCumSumExp(Node &node);

} // namespace stickle::onnx
