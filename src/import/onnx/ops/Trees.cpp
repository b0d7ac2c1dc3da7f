// The tree ensembles of ai.onnx.ml. They add their leaves in ONNX Runtime's order and type, since a
// tie between two classes of a random forest is decided by the roundings.
#include "import/onnx/ops/ClassLabels.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Scores.h"
#include "import/onnx/ops/TreeAttributes.h"
#include "import/onnx/values/Lists.h"

namespace stickle::onnx {
namespace {

using forest::Forest;

/// In the order of TreeEnsemble's codes.
enum class Aggregate { Average, Sum, Minimum, Maximum };

Tensor aggregate(Forest forest, const Tensor &features, Aggregate kind) {
  // The least weight is the negative of the greatest negative.
  double sign = kind == Aggregate::Minimum ? -1 : 1;
  for (Forest::Weight &weight : forest.weights)
    weight.value *= sign;
  forest.takesMaximum = kind >= Aggregate::Minimum;
  Tensor scores = forest::predict(forest, features, features.dtype());
  if (forest.takesMaximum)
    return map(scores, [&](X score) { return select(isNaN(score), 0, score * sign); });
  return kind == Aggregate::Average ? scores / forest.trees.size() : scores;
}

Tensor addBases(const Tensor &scores, ArrayRef<double> bases) {
  if (bases.empty())
    return scores;
  if (scores.dim(1) != Size(bases.size()))
    refuse("attribute 'base_values' has {0} numbers, but there are {1} classes or targets",
           bases.size(), *scores.dim(1).constant());
  return scores + constantReals(bases, scores.dtype());
}

Tensor treeEnsembleRegressor(Node &node) {
  constexpr StringRef kNames[] = {"AVERAGE", "SUM", "MIN", "MAX"};
  StringRef name = node.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  Forest forest = readTreesById(node, "target");
  forest.columns = node.positive("n_targets", 1);
  Tensor scores =
      aggregate(std::move(forest), featuresOf(node), Aggregate(llvm::find(kNames, name) - kNames));
  scores = addBases(scores, realsOrTensor(node, "base_values"));
  return transform(scores, transformOf(node)).to(DType::Float32);
}

/// Two classes, with weights for only one. Whichever that is, they score the second class: as a
/// probability if none of them is negative, and otherwise as a margin.
Tensors classifyByOneScore(Node &node, Forest forest, std::vector<double> bases) {
  int64_t filedUnder = forest.weights.front().column;
  bool isProbability = llvm::all_of(forest.weights, [](auto &weight) { return weight.value >= 0; });
  forest.columns = 1;
  for (Forest::Weight &weight : forest.weights)
    weight.column = 0;
  if (bases.size() == 2)
    bases = {bases[filedUnder]};
  Tensor score = addBases(aggregate(std::move(forest), featuresOf(node), Aggregate::Sum), bases);
  Tensor chosen = map(score.squeeze(1),
                      [&](X x) { return (x > (isProbability ? 0.5 : 0.0)).to(DType::Int64); });
  if (filedUnder == 1)
    return {chosen, transform(score.pad({0, 1}, {0, 0}, 0), transformOf(node))};
  return {chosen, scoreBothClasses(score, transformOf(node), isProbability ? 1 : 0)};
}

Tensors classifyByBestScore(Node &node, Forest forest, std::vector<double> bases) {
  if (forest.columns == 2 && bases.size() == 1)
    bases.push_back(0);
  Tensor scores = addBases(aggregate(std::move(forest), featuresOf(node), Aggregate::Sum), bases);
  return {bestClass(scores), transform(scores, transformOf(node))};
}

GraphValues treeEnsembleClassifier(Node &node) {
  Forest forest = readTreesById(node, "class");
  forest.columns = countClasses(node, "classlabels_int64s");
  auto allScore = [&](int64_t column) {
    return llvm::all_of(forest.weights, [&](auto &weight) { return weight.column == column; });
  };
  bool hasOneScore = forest.columns == 2 && allScore(0) != allScore(1);
  auto *classify = hasOneScore ? classifyByOneScore : classifyByBestScore;
  Tensors results = classify(node, std::move(forest), realsOrTensor(node, "base_values"));
  return {chooseLabels(node, "classlabels_int64s", results[0]), results[1].to(DType::Float32)};
}

template <typename Code> Code readCode(Node &node, StringRef name, Code fallback, Code last) {
  int64_t code = node.integer(name, int64_t(fallback));
  if (code < 0 || code > int64_t(last))
    refuse("attribute '{0}' cannot be {1}", name, code);
  return Code(code);
}

Tensor treeEnsemble(Node &node) {
  Forest forest = readTreesByPosition(node);
  forest.columns = node.positive("n_targets", 1);
  Aggregate kind = readCode(node, "aggregate_function", Aggregate::Sum, Aggregate::Maximum);
  Tensor scores = aggregate(std::move(forest), featuresOf(node), kind);
  return transform(scores, readCode(node, "post_transform", Transform::None, Transform::Probit))
      .to(node[0].expectFloats("the input").dtype());
}

} // namespace

const OperatorTable kTreeOperators = {
    {"ai.onnx.ml.TreeEnsemble", 5, treeEnsemble, "splits and weights in float32 or float64"},
    {"ai.onnx.ml.TreeEnsembleClassifier", 1, treeEnsembleClassifier},
    {"ai.onnx.ml.TreeEnsembleRegressor", 1, treeEnsembleRegressor},
};

} // namespace stickle::onnx
