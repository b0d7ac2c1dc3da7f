// Operators that read shapes, or make a tensor from one.
#include "import/onnx/ops/Axes.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/values/Strings.h"

namespace stickle::onnx {
namespace {

Tensor constant(Node &node) {
  if (node.hasAttribute("value_int"))
    return Tensor::scalar(node.integer("value_int"));
  if (node.hasAttribute("value_float"))
    return Tensor::scalar(node.real("value_float"));
  if (node.hasAttribute("value_ints"))
    return Tensor::of(llvm::to_vector_of<Scalar>(node.integers("value_ints")));
  if (node.hasAttribute("value_floats"))
    return Tensor::of(llvm::to_vector_of<Scalar>(node.reals("value_floats")), DType::Float32);
  if (node.hasAttribute("value_string"))
    return Tensor::scalar(stringOf(node.text("value_string")));
  if (node.hasAttribute("value_strings"))
    return stringsOf(node.texts("value_strings"));
  return node.tensor(node.hasAttribute("sparse_value") ? "sparse_value" : "value");
}

Tensor shape(Node &node) {
  Tensor input = node[0];
  auto boundary = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + input.rank() : axis, 0, input.rank());
  };
  Shape sizes =
      input.dims(boundary(node.integer("start", 0)), boundary(node.integer("end", input.rank())));
  return Tensor::of(llvm::map_to_vector(sizes, Scalar::dimension));
}

Tensor expand(Node &node) {
  Tensor input = node[0];
  Shape wanted = checkedShape(node[1].elements());
  Shape common = broadcastShapes(wanted, input.shape());
  for (auto [size, own] : llvm::zip(llvm::reverse(common), llvm::reverse(wanted)))
    require(Scalar(own) == size || Scalar(own) == 1, "size {} does not broadcast to size {}",
            {own, size});
  return input.broadcastTo(common);
}

Tensor constantOfShape(Node &node) {
  return full(checkedShape(node[0].elements()),
              node.hasAttribute("value") ? node.tensor("value").item() : Scalar(0.0));
}

Tensor range(Node &node) {
  DType dtype = node[0].dtype();
  DType working = dtype.isFloat() ? dtype.promoted() : DType::Index;
  if (node.dtype("stash_type", DType::Float32) == DType::Float64 && dtype.isFloat())
    working = DType::Float64;
  Scalar start = node[0].item().to(working), delta = node[2].item().to(working);
  Scalar limit = node[1].item().to(working), span = limit - start, count;
  require(delta != 0, "the step cannot be 0");
  if (dtype.isFloat()) {
    Scalar steps = ceil((limit.to(DType::Float64) - start) / delta);
    require(steps < 0x1p48, "the range is too long");
    count = max(steps, 0).to(DType::Index);
  } else {
    bool areSizes = start.isKnownNonNegative() && limit.isKnownNonNegative() &&
                    llvm::isInt<32>(delta.integer().value_or(INT64_MAX));
    auto real = [](X number) { return number.to(DType::Float64); };
    if (!areSizes)
      require(abs(real(limit) - real(start)) + abs(real(delta)) < 0x1p62,
              "the range or its step is too long");
    // Exporters write torch.arange(n) as a range from 0.
    Scalar length = start.integer() == 0 ? limit : span;
    length = max(select(delta < 0, -length, length), 0);
    count = length.size().ceilDiv(abs(delta).size());
  }
  return generate(count.size(), [&](Scalars i) { return (start + i[0] * delta).to(dtype); });
}

Tensor eyeLike(Node &node) {
  Tensor input = node[0].expectRank(2, "the input");
  DType dtype = node.dtype("dtype", input.dtype());
  int64_t k = node.integer("k", 0);
  return generate(input.shape(), [&](Scalars i) { return (i[1] - i[0] == k).to(dtype); });
}

} // namespace

const OperatorTable kShapeOperators = {
    {"Constant", 1, constant},
    {"ConstantOfShape", 9, constantOfShape},
    {"Expand", 8, expand},
    {"EyeLike", 9, eyeLike},
    {"Identity", 1, [](Node &node) { return node.value(0); }},
    {"Range", 11, range},
    {"Shape", 1, shape},
    {"Size", 1, [](Node &node) { return Tensor::scalar(Scalar::dimension(node[0].count())); }},
};

} // namespace stickle::onnx
