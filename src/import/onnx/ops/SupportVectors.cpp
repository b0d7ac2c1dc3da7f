// The support vector machines of ai.onnx.ml, whose attributes are laid out as LIBSVM's models are.
#include "import/onnx/ops/ClassLabels.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/PairwiseCoupling.h"
#include "import/onnx/ops/Products.h"
#include "import/onnx/ops/Scores.h"
#include "import/onnx/values/Lists.h"

namespace stickle::onnx {
namespace {

/// Each class adds ops to the graph.
constexpr int64_t kMaxClasses = 1000;

Tensor squaredDistances(const Tensor &rows, const Tensor &vectors) {
  LoopNest nest{{rows.dim(0), vectors.dim(0), rows.dim(1)},
                {{rows, {loop(0), loop(2)}}, {vectors, {loop(1), loop(2)}}},
                loopRange(0, 2),
                {Scalar(0).to(rows.dtype())}};
  return iterate(nest, [](const Point &point) {
    Scalar difference = point.elements[0] - point.elements[1];
    return Scalars{point.totals[0] + difference * difference};
  })[0];
}

/// The kernel of each row with each support vector. It is widened to float64, since the sums of
/// these nearly cancel.
Tensor applyKernel(Node &node, const Tensor &rows, int64_t vectorCount) {
  Tensor vectors = realsOf(node, "support_vectors", rows.dtype(), {vectorCount, rows.dim(1)},
                           "one for each feature of each vector");
  SmallVector<double> parameters = node.reals("kernel_params");
  if (!parameters.empty() && parameters.size() != 3)
    refuse("attribute 'kernel_params' must hold gamma, coef0 and the degree");
  parameters.resize(3);
  double gamma = parameters[0], shift = parameters[1], degree = parameters[2];
  StringRef kind = node.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  Tensor measures =
      kind == "RBF" ? squaredDistances(rows, vectors) : matmul(rows, vectors, {.rhs = true});
  Tensor kernels = map(measures, [&](X x) {
    if (kind == "RBF")
      return exp(x * -gamma);
    if (kind == "POLY")
      return pow(x * gamma + shift, degree);
    return kind == "SIGMOID" ? tanh(x * gamma + shift) : x;
  });
  return kernels.to(DType::Float64);
}

/// Without support vectors, the coefficients are the weights of a linear model.
Tensor weighInputs(Node &node, const Tensor &inputs, int64_t scores) {
  node.ignore({"kernel_type", "kernel_params", "support_vectors"});
  SmallVector<double> rho = node.reals("rho");
  if (rho.empty())
    refuse("attribute 'rho' is missing");
  Tensor weights = realsOf(node, "coefficients", inputs.dtype(), {scores, inputs.dim(1)},
                           "one for each score and each support vector or feature");
  return matmul(inputs, weights, {.rhs = true}) + rho[0];
}

Tensor svmRegressor(Node &node) {
  Tensor inputs = featuresOf(node);
  if (node.integer("n_supports", 0) != 0)
    inputs = applyKernel(node, inputs, node.positive("n_supports"));
  Tensor scores = weighInputs(node, inputs, 1);
  if (node.flag("one_class"))
    scores = map(scores, [](X score) { return select(score > 0, 1.0, -1.0); });
  return transform(scores, transformOf(node)).to(DType::Float32);
}

/// The pairs of classes i < j, in the order (0, 1), (0, 2), ..., (1, 2), ...
struct Pairs {
  int64_t count() const { return classes * (classes - 1) / 2; }
  /// Of two classes in either order. It is in range even if they are equal.
  Scalar positionOf(X one, X other) const {
    Scalar low = min(one, other), high = max(one, other);
    return max(low * (2 * classes - low - 1) / 2 + high - low - 1, 0);
  }
  Tensor read(Node &node, StringRef name, DType dtype) const {
    return realsOf(node, name, dtype, Size(count()), "one for each pair of classes");
  }

  int64_t classes;
};

/// [rows, pairs], where a positive number favours the pair's first class.
Tensor decidePairs(Node &node, Pairs pairs, ArrayRef<int64_t> vectorsPerClass) {
  int64_t vectorCount = 0;
  for (int64_t count : vectorsPerClass) {
    if (!llvm::isUInt<31>(count))
      refuse("attribute 'vectors_per_class' cannot hold {0}", count);
    vectorCount += count;
  }
  Tensor kernels = applyKernel(node, featuresOf(node), vectorCount);
  Tensor weights = realsOf(node, "coefficients", DType::Float64, {pairs.classes - 1, vectorCount},
                           "one for each support vector and each other class");
  // What each class's vectors say about each of the other classes.
  Tensors shares;
  for (auto [own, ownWeights] : llvm::zip_equal(kernels.split(1, toShape(vectorsPerClass)),
                                                weights.split(1, toShape(vectorsPerClass))))
    shares.push_back(matmul(own, ownWeights, {.rhs = true}).unsqueeze(1));
  Tensor joined = concat(shares, 1);

  std::vector<int32_t> lows, highs;
  for (int64_t low : llvm::seq(pairs.classes)) {
    lows.insert(lows.end(), pairs.classes - low - 1, low);
    llvm::append_range(highs, llvm::seq(low + 1, pairs.classes));
  }
  Tensor first = constantList(lows, DType::Int32), second = constantList(highs, DType::Int32);
  Tensor sums = generate({kernels.dim(0), pairs.count()}, [&](Scalars at) {
    Scalar low = first.at(at[1]), high = second.at(at[1]);
    return joined.at({at[0], low, high - 1}) + joined.at({at[0], high, low});
  });
  return sums + pairs.read(node, "rho", DType::Float64);
}

Tensor countVotes(const Tensor &decisions, Pairs pairs) {
  auto wins = [&](Scalars at, Scalars other) {
    Scalar favoursFirst = decisions.at({at[0], pairs.positionOf(at[1], other[0])}) > 0;
    return (at[1] != other[0] && favoursFirst == (at[1] < other[0])).to(DType::Int32);
  };
  return generateSum({decisions.dim(0), pairs.classes}, Size(pairs.classes), DType::Int32, wins);
}

/// Platt's sigmoid gives the probability within each pair.
Tensor estimateProbabilities(Node &node, const Tensor &decisions, Pairs pairs) {
  constexpr double kLeast = 1e-7;
  Tensor margins = decisions * pairs.read(node, "prob_a", DType::Float64) +
                   pairs.read(node, "prob_b", DType::Float64);
  Tensor chances = map(margins, [](X x) { return clamp(sigmoid(-x), kLeast, 1 - kLeast); });
  return couplePairs(generate({decisions.dim(0), pairs.classes, pairs.classes}, [&](Scalars at) {
    Scalar chance = chances.at({at[0], pairs.positionOf(at[1], at[2])});
    return select(at[1] == at[2], 0, select(at[1] < at[2], chance, 1 - chance));
  }));
}

GraphValues svmClassifier(Node &node) {
  Pairs pairs{countClasses(node, "classlabels_ints")};
  Integers vectorsPerClass = node.integers("vectors_per_class", Integers());
  Transform kind = transformOf(node);
  auto finish = [&](const Tensor &merits, const Tensor &scores) {
    return GraphValues{chooseLabels(node, "classlabels_ints", bestClass(merits)),
                       scores.to(DType::Float32)};
  };
  bool hasProbabilities = node.reals("prob_a").size() + node.reals("prob_b").size() > 0;
  if (llvm::all_of(vectorsPerClass, [](int64_t count) { return count == 0; })) {
    Tensor scores = weighInputs(node, featuresOf(node), pairs.classes);
    return finish(scores, transform(scores, kind));
  }
  if (pairs.classes < 2 || pairs.classes > kMaxClasses)
    refuse("it has {0} classes, but needs from 2 to {1}", pairs.classes, kMaxClasses);
  if (int64_t(vectorsPerClass.size()) != pairs.classes)
    refuse("attribute 'vectors_per_class' has {0} numbers, but there are {1} classes",
           vectorsPerClass.size(), pairs.classes);

  Tensor decisions = decidePairs(node, pairs, vectorsPerClass);
  Tensor votes = countVotes(decisions, pairs);
  if (hasProbabilities)
    return finish(votes, transform(estimateProbabilities(node, decisions, pairs), kind));
  if (pairs.classes == 2)
    return finish(votes, scoreBothClasses(decisions, kind, kind == Transform::None ? 0 : 1));
  return finish(votes, transform(decisions, kind));
}

} // namespace

const OperatorTable kSupportVectorOperators = {
    {"ai.onnx.ml.SVMClassifier", 1, svmClassifier, "at most 1,000 classes"},
    {"ai.onnx.ml.SVMRegressor", 1, svmRegressor},
};

} // namespace stickle::onnx
