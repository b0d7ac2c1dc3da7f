#include "import/boosters/LinearLeaves.h"

#include "import/onnx/values/ControlFlow.h"
#include "import/onnx/values/Iteration.h"
#include "import/onnx/values/Lists.h"
#include "import/onnx/values/Loops.h"

namespace stickle::boosters {

using namespace onnx;

void LinearLeaves::add(uint32_t node, int64_t tree, double fallback, double constant,
                       ArrayRef<int64_t> features, ArrayRef<double> coefficients) {
  numbers.push_back({node, tree, double(numbers.size())});
  fallbacks.push_back(fallback);
  constants.push_back(constant);
  llvm::append_range(termFeatures, features);
  llvm::append_range(termCoefficients, coefficients);
  starts.push_back(termFeatures.size());
}

Tensor LinearLeaves::predict(const forest::Forest &forest, const Tensor &features) const {
  // A block keeps a number for each row and tree, and needs enough rows for threads to share.
  constexpr int64_t kBlockNumbers = 1 << 19, kMinBlockRows = 256;
  int64_t blockRows = std::max(kBlockNumbers / std::ssize(forest.trees), kMinBlockRows);
  Size rows = features.dim(0);
  if (rows.constant() && *rows.constant() <= blockRows)
    return predictAtOnce(forest, features);
  auto addBlock = [&](const Size &block, const Tensors &sofar) {
    Size first = block * blockRows;
    Tensor part = features.sliceAxis(0, first, Size::min(rows - first, blockRows));
    return Step{{sofar[0].with(0, first, predictAtOnce(forest, part))}};
  };
  Tensor start = empty({rows, forest.columns}, DType::Float64);
  return repeat(rows.ceilDiv(blockRows), {start}, addBlock)[0];
}

Tensor LinearLeaves::predictAtOnce(forest::Forest forest, const Tensor &features) const {
  int64_t trees = forest.trees.size(), columns = std::exchange(forest.columns, trees);
  forest.weights = numbers;
  Tensor reached = forest::predict(forest, features, DType::Float64);

  Tensor fallbackOf = constantList(fallbacks, DType::Float64);
  Tensor constantOf = constantList(constants, DType::Float64);
  Tensor startOf = constantList(starts, DType::Int64);
  Tensor featureOf = constantList(termFeatures, DType::Int64);
  Tensor coefficientOf = constantList(termCoefficients, DType::Float64);
  auto evaluate = [&](Scalars at, Scalars round) {
    Scalar leaf = reached.at({at[0], round[0] * columns + at[1]}).to(DType::Int64);
    Scalar first = startOf.at(leaf), terms = startOf.at(leaf + 1) - first;
    auto addTerm = [&](const Scalar &term, const Scalars &sofar) {
      Scalar value = features.at({at[0], featureOf.at(first + term)});
      return Scalars{sofar[0] + coefficientOf.at(first + term) * value, sofar[1] || isNaN(value)};
    };
    Scalars total = accumulate(terms.size(), {constantOf.at(leaf), truth(false)}, addTerm);
    return select(total[1], fallbackOf.at(leaf), total[0]);
  };
  return generateSum({features.dim(0), columns}, Size(trees / columns), DType::Float64, evaluate);
}

} // namespace stickle::boosters
