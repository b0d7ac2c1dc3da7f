// Normalizations, spelled out as reductions and elementwise steps.
#include "import/onnx/ops/Normalization.h"

#include "import/onnx/ops/OperatorTables.h"

namespace stickle::onnx {
namespace {

Tensor inverseRoot(const Tensor &variance, double epsilon) {
  return map(variance, [&](const Scalar &x) { return 1.0 / sqrt(x + epsilon); });
}

/// The first input in the type that its statistics are computed in. It is never narrowed.
Tensor stashed(Node &node) {
  bool wantsDoubles = node.dtype("stash_type", DType::Float32) == DType::Float64;
  return wantsDoubles ? node[0].to(DType::Float64) : node[0];
}

Tensor perChannel(Node &node, size_t position, StringRef role) {
  return node[position].expectShape(node[0].dim(1), role).alignAt(1, node[0].rank());
}

Tensors batchNormalization(Node &node) {
  node.ignore({"is_test"});
  Tensor input = node[0].rank() == 1 ? node[0].unsqueeze(1) : node[0];
  Shape features = node.flag("spatial", true) ? Shape{input.dim(1)} : input.dims(1);
  auto parameter = [&](size_t position) {
    return node[position].expectShape(features, "a parameter");
  };
  Tensor average = parameter(3), variance = parameter(4);
  double epsilon = node.real("epsilon", 1e-5), momentum = node.real("momentum", 0.9);

  Tensors results(1);
  if (node.flag("training_mode")) {
    Integers axes = axesFrom(input, 2);
    axes.push_back(0);
    Tensor centre = mean(input, axes), deviation = input - centre;
    average = centre.reshape(features);
    variance = mean(deviation * deviation, axes).reshape(features);
    for (const auto &[old, current] : {std::pair(node[3], average), std::pair(node[4], variance)})
      results.push_back((old * momentum + current * (1 - momentum)).to(old.dtype()));
  }
  Tensor factor = parameter(1) * inverseRoot(variance, epsilon);
  // The mean goes first, since it may dwarf the deviations.
  Tensor deviation = input + (average * -1).alignAt(1, input.rank());
  Tensor output =
      deviation * factor.alignAt(1, input.rank()) + parameter(2).alignAt(1, input.rank());
  results[0] = output.to(input.dtype()).reshape(node[0].shape());
  return results;
}

Tensor instanceNormalization(Node &node) {
  return Standardized(node[0], axesFrom(node[0], 2), node.real("epsilon", 1e-5))
      .rescale(perChannel(node, 1, "the scale"), perChannel(node, 2, "the bias"))
      .to(node[0].dtype());
}

Tensor groupNormalization(Node &node) {
  Tensor input = stashed(node);
  Size groups = node.positive("num_groups");
  Size members = divideExactly(input.dim(1), groups, "{} channels do not divide into {} groups");
  Tensor grouped = input.splitAxis(1, {groups, members});
  // Opset 18 has a scale for each group, which opset 21 corrects to one for each channel.
  auto parameter = [&](size_t position, StringRef role) {
    bool isPerGroup = node.opset < 21 && node[position].count() != input.dim(1);
    Shape shape{groups, isPerGroup ? 1 : members};
    return node[position]
        .expectShape(nn::product(shape), role)
        .reshape(shape)
        .alignAt(1, grouped.rank());
  };
  return Standardized(grouped, axesFrom(grouped, 2), node.real("epsilon", 1e-5))
      .rescale(parameter(1, "the scale"), parameter(2, "the bias"))
      .to(node[0].dtype())
      .reshape(input.shape());
}

/// The first input, with the sizes that its scale is known to have.
Tensor boundToScale(Node &node) {
  return stashed(node).broadcastTo(broadcastShapes(node[0].shape(), node[1].shape()));
}

Tensors layerNormalization(Node &node) {
  Tensor input = boundToScale(node);
  Standardized standard(input, axesFrom(input, input.axis(node.integer("axis", -1))),
                        node.real("epsilon", 1e-5));
  DType stash = node.dtype("stash_type", DType::Float32);
  return {standard.rescale(node[1], node.optional(2)).to(node[0].dtype()),
          standard.average.to(stash), standard.inverseDeviation.to(stash)};
}

Tensor rmsNormalization(Node &node) {
  Tensor input = boundToScale(node);
  Integers axes = axesFrom(input, input.axis(node.integer("axis", -1)));
  return (divideByRms(input, axes, node.real("epsilon", 1e-5)) * node[1]).to(node[1].dtype());
}

Tensor meanVarianceNormalization(Node &node) {
  Tensor input = node[0];
  Integers axes = node.integers("axes", Integers{0, 2, 3});
  if (axes.empty())
    axes = axesFrom(input);
  for (int64_t &axis : axes)
    axis = input.axis(axis);
  double epsilon = node.opset < 29 ? 1e-9 : node.real("epsilon", 1e-9);
  Tensor deviation = input - mean(input, axes);
  return (deviation / (map(mean(deviation * deviation, axes), sqrt) + epsilon)).to(input.dtype());
}

} // namespace

Standardized::Standardized(const Tensor &input, ArrayRef<int64_t> axes, double epsilon)
    : average(mean(input, axes)) {
  Tensor deviation = input - average;
  inverseDeviation = inverseRoot(mean(deviation * deviation, axes), epsilon);
  values = deviation * inverseDeviation;
}

Tensor Standardized::rescale(const Tensor &scale, const Tensor &bias) const {
  return bias ? values * scale + bias : values * scale;
}

Tensor divideByRms(const Tensor &input, ArrayRef<int64_t> axes, double epsilon) {
  return input * inverseRoot(mean(input * input, axes), epsilon);
}

const OperatorTable kNormalizationOperators = {
    {"BatchNormalization", 1, batchNormalization, "training outputs from opset 14 on"},
    {"GroupNormalization", 18, groupNormalization},
    {"InstanceNormalization", 1, instanceNormalization},
    // ONNX Runtime's optimizer writes this into models of any opset.
    {"LayerNormalization", 1, layerNormalization},
    {"MeanVarianceNormalization", 9, meanVarianceNormalization},
    {"RMSNormalization", 23, rmsNormalization},
};

} // namespace stickle::onnx
