// The leaves of LightGBM's `linear_tree`, each of which is a linear model of a few features.
#pragma once

#include "import/forest/Forest.h"

namespace stickle::boosters {

class LinearLeaves {
public:
  /// `fallback` is what the leaf gives if one of its features is missing.
  void add(uint32_t node, int64_t tree, double fallback, double constant,
           ArrayRef<int64_t> features, ArrayRef<double> coefficients);

  /// As forest::predict. The trees add to the columns in turn.
  onnx::Tensor predict(const forest::Forest &forest, const onnx::Tensor &features) const;

private:
  onnx::Tensor predictAtOnce(forest::Forest forest, const onnx::Tensor &features) const;

  /// These lead each tree to the number of its leaf, in a column of its own.
  std::vector<forest::Forest::Weight> numbers;
  std::vector<double> fallbacks, constants;
  /// Where each leaf's terms start in the next two lists, and where the last leaf's end.
  std::vector<int64_t> starts{0};
  std::vector<int64_t> termFeatures;
  std::vector<double> termCoefficients;
};

} // namespace stickle::boosters
