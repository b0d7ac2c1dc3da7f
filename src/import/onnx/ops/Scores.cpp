#include "import/onnx/ops/Scores.h"

#include "import/onnx/Operators.h"
#include "import/onnx/values/Lists.h"

#include <numbers>

namespace stickle::onnx {
namespace {

/// Winitzki's approximation of the normal distribution's quantile. It is off by up to 0.2%, but it
/// is what both ONNX Runtime and ONNX's reference compute.
Scalar probit(X probability) {
  constexpr double kShape = 0.147;
  Scalar centred = probability.to(DType::Float64) * 2 - 1;
  Scalar logarithm = log((1 - centred) * (1 + centred));
  Scalar middle = 2 / (std::numbers::pi * kShape) + logarithm / 2;
  Scalar magnitude = sqrt(2 * (sqrt(middle * middle - logarithm / kShape) - middle));
  return select(centred < 0, -magnitude, magnitude).to(probability.dtype());
}

/// A softmax in which a score of zero stays zero.
Tensor softmaxOfNonzero(const Tensor &scores) {
  Tensor powers = map(scores, maximum(scores, 1), [](X score, X top) {
    return select(abs(score) > 1e-7, exp(score - top), score * exp(-top));
  });
  Tensor counted =
      map(scores, powers, [](X score, X power) { return select(abs(score) > 1e-7, power, 0); });
  return powers / sum(counted, 1);
}

} // namespace

Tensor toReals(const Tensor &numbers) {
  return numbers.dtype() == DType::Float64 ? numbers : numbers.to(DType::Float32);
}

Tensor featuresOf(Node &node) {
  Tensor input = toReals(node[0]);
  return input.rank() == 1 ? input.unsqueeze(0) : input.expectRank(2, "the input");
}

Tensor realsOf(Node &node, StringRef name, DType dtype, ArrayRef<Size> shape, StringRef why) {
  SmallVector<double> numbers = node.reals(name);
  Size count = numbers.size(), needed = nn::product(shape);
  require(Scalar(count) == needed, "attribute '" + name + "' has {} numbers, but needs {}: " + why,
          {count, needed});
  return constantReals(numbers, dtype).reshape(shape);
}

Transform transformOf(Node &node) {
  constexpr StringRef kNames[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return Transform(llvm::find(kNames, node.choice("post_transform", kNames)) - kNames);
}

Tensor transform(const Tensor &scores, Transform kind) {
  if (kind == Transform::Probit)
    return map(scores, probit);
  if (kind == Transform::None || scores.dim(1) == 1)
    return scores;
  if (kind == Transform::Logistic)
    return map(scores, sigmoid);
  return kind == Transform::Softmax ? softmax(scores, 1) : softmaxOfNonzero(scores);
}

Tensor scoreBothClasses(const Tensor &score, Transform kind, double total) {
  bool isLogistic = kind == Transform::Logistic;
  Tensor isSecond = Tensor::of({truth(false), truth(true)}, DType::Bool);
  Tensor both = map(score, isSecond, [&](X own, X second) {
    return select(second, own, isLogistic ? -own : total - own);
  });
  return isLogistic || kind == Transform::Probit ? transform(both, kind) : both;
}

Tensor bestClass(const Tensor &scores) { return findExtreme(scores, 1, {}).squeeze(1); }

} // namespace stickle::onnx
