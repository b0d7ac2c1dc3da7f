// A sum of products that does too little with each element to repay gathering it for the shared
// register tile: a depthwise convolution, one with few result channels in a group, or a shallow
// product. Its kernel has a tile of its own, which reads both factors where they lie.
#pragma once

#include "cpu/SumOfProducts.h"

namespace stickle::cpu {

/// The left factor is the data, and the right one the weights.
struct DirectProduct : SumOfProducts {
  /// The result's loops before the column, from the outside in. A tile's rows share their weights.
  SmallVector<unsigned> outer, rows, groups;
  SmallVector<unsigned> depth;
  /// Whether the last loop of `depth` slides along the rows, so that they also share data.
  bool slides = false;

  static std::optional<DirectProduct> match(Operation *op);

  /// Whether vectors can be loaded from the weights.
  bool isAligned() const;
};

} // namespace stickle::cpu
