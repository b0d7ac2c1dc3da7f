// Decision trees in the one form that every reader builds. Each split asks whether a feature is at
// least some bound. Any other test, such as for a set of categories, becomes a binary search among
// the bounds of the intervals that pass it, so the kernel needs one kind of node.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::forest {

/// The least number above `number`. Past infinity that is NaN, which as a bound nothing reaches.
double after(double number);

/// Which values of a feature pass a test.
struct Test {
  /// Intervals include `low` but not `high`, and are added in increasing order.
  void addInterval(double low, double high);

  int64_t feature = 0;
  /// The outcome changes at each of these.
  SmallVector<double, 2> bounds;
  bool lowestPasses = false, missingPasses = false;
};

/// Nodes go by their positions. They may share children.
struct Forest {
  struct Node {
    bool isLeaf() const { return feature < 0; }

    double bound = 0;
    int32_t feature = -1;
    /// For values below the bound, and for the others.
    std::array<uint32_t, 2> children{};
    bool missingIsAbove = false;
  };
  struct Tree {
    uint32_t root;
    /// What the model calls it.
    int64_t number;
  };
  /// What a leaf gives to a column of the result.
  struct Weight {
    uint32_t leaf;
    int64_t column;
    double value;
  };

  /// Adds leaves, and gives the position of the first.
  uint32_t addNodes(size_t count);
  /// Turns a leaf into a split.
  void split(uint32_t node, const Test &test, uint32_t ifPassed, uint32_t ifFailed);

  std::vector<Node> nodes;
  std::vector<Tree> trees;
  std::vector<Weight> weights;
  int64_t columns = 1;
  /// Whether a column is its greatest weight, or NaN if it gets none, rather than their sum.
  bool takesMaximum = false;
};

/// Builds the ops that take `features`, a matrix of float32 or float64, to [rows, columns] of
/// `dtype`, which is one of those too. Refuses a cycle, and a feature or a column out of range.
onnx::Tensor predict(const Forest &forest, const onnx::Tensor &features, onnx::DType dtype);

} // namespace stickle::forest
