// Experimental operators that ONNX dropped at opset 10, and that models of that time still hold.
#include "import/onnx/ops/Axes.h"
#include "import/onnx/ops/Convolution.h"
#include "import/onnx/ops/OperatorTables.h"

namespace stickle::onnx {
namespace {

Tensor affine(Node &node) {
  return (node[0] * node.real("alpha", 1) + node.real("beta", 0)).to(node[0].dtype());
}

Tensor imageScaler(Node &node) {
  Scalars bias = llvm::to_vector_of<Scalar, 4>(node.reals("bias"));
  return addPerChannel(node[0] * node.real("scale", 1),
                       bias.empty() ? Tensor() : Tensor::of(bias, DType::Float32))
      .to(node[0].dtype());
}

Tensor crop(Node &node) {
  Tensor input = node[0].expectRank(4, "the input");
  // The borders are left, top, right and bottom; `scale` is a height and a width.
  Integers border = perAxis(node, "border", 4, 0);
  Shape high{0, 0, -border[3], -border[2]};
  if (node.hasAttribute("scale"))
    for (auto [axis, size] : llvm::enumerate(perAxis(node, "scale", 2, 1)))
      high[2 + axis] = border[1 - axis] + size - input.dim(2 + axis);
  return input.pad({0, 0, -border[1], -border[0]}, high, 0);
}

Tensor constantFill(Node &node) {
  Scalars sizes = llvm::to_vector_of<Scalar, 4>(node.integers("shape", Integers()));
  if (bool isShape = node.flag("input_as_shape"); node.has(0))
    sizes = isShape ? node[0].elements() : dimensionsOf(node[0]);
  llvm::append_range(sizes, node.integers("extra_shape", Integers()));
  return full(checkedShape(sizes),
              Scalar(node.real("value", 0)).to(node.dtype("dtype", DType::Float32)));
}

} // namespace

const OperatorTable kDeprecatedOperators = {
    {"Affine", 1, affine},
    {"ConstantFill", 1, constantFill},
    {"Crop", 1, crop},
    {"DynamicSlice", 1, [](Node &node) { return importAs("Slice", node); }},
    {"ImageScaler", 1, imageScaler},
};

} // namespace stickle::onnx
