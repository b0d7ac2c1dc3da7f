// Where a forest's nodes and weights lie in the tables of an nn.forest.
#pragma once

#include "import/forest/Forest.h"

namespace stickle::forest {

/// A split's children lie side by side, somewhere after it. A shared child has a place beside each
/// of its siblings, but its own children are laid out only once.
struct Layout {
  /// Refuses a cycle, and a column out of range.
  explicit Layout(const Forest &forest);

  /// The node at each place.
  std::vector<uint32_t> nodes;
  /// By node: the place of a split's first child, or a leaf's row of `leaves`.
  std::vector<uint32_t> links;
  /// For each tree, the place of its root and its first column.
  std::vector<int32_t> trees;
  /// Rows of `leafWidth` weights.
  std::vector<double> leaves;
  int64_t leafCount = 0, leafWidth = 1;
};

} // namespace stickle::forest
