// The linear predictors of ai.onnx.ml.
#include "import/onnx/ops/ClassLabels.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Products.h"
#include "import/onnx/ops/Scores.h"

namespace stickle::onnx {
namespace {

Tensor linearScores(Node &node, int64_t count) {
  Tensor features = featuresOf(node);
  Tensor weights = realsOf(node, "coefficients", features.dtype(), {count, features.dim(1)},
                           "one for each feature and score");
  Tensor scores = matmul(features, weights, {.rhs = true});
  if (node.reals("intercepts").empty())
    return scores;
  return scores + realsOf(node, "intercepts", scores.dtype(), Size(count), "one for each score");
}

Tensor linearRegressor(Node &node) {
  Tensor scores = linearScores(node, node.positive("targets", 1));
  return transform(scores, transformOf(node)).to(DType::Float32);
}

GraphValues linearClassifier(Node &node) {
  // The transform says all that this does.
  node.ignore({"multi_class"});
  int64_t classes = countClasses(node, "classlabels_ints");
  bool hasOneScore = classes == 2 && node.reals("intercepts").size() == 1;
  Tensor scores = linearScores(node, hasOneScore ? 1 : classes), chosen;
  if (hasOneScore) {
    chosen = map(scores.squeeze(1), [](X score) { return (score > 0).to(DType::Int64); });
    scores = scoreBothClasses(scores, transformOf(node), 1);
  } else {
    chosen = bestClass(scores);
    scores = transform(scores, transformOf(node));
  }
  return {chooseLabels(node, "classlabels_ints", chosen), scores.to(DType::Float32)};
}

} // namespace

const OperatorTable kLinearModelOperators = {
    {"ai.onnx.ml.LinearClassifier", 1, linearClassifier},
    {"ai.onnx.ml.LinearRegressor", 1, linearRegressor},
};

} // namespace stickle::onnx
