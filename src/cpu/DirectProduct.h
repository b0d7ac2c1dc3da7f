// A sum of products that does too little with each element to repay gathering it for the shared
// register tile: a depthwise convolution, one with few result channels in a group, or a shallow
// product. Its kernel has a tile of its own, which reads both factors where they lie.
#pragma once

#include "nn/Generics.h"

namespace stickle::cpu {

struct DirectProduct {
  linalg::GenericOp op;
  nn::Factor data, weights;
  /// The result's loops, from the outside in. The rows of a tile share their weights.
  SmallVector<unsigned> outer, rows, groups;
  unsigned column;
  SmallVector<unsigned> depth;
  /// Whether the last loop of `depth` slides along the rows, so that they also share data.
  bool slides = false;
  nn::Shape loopSizes;

  static std::optional<DirectProduct> match(Operation *op);

  nn::Shape sizesOf(ArrayRef<unsigned> loops) const;
  nn::Size countOf(ArrayRef<unsigned> loops) const { return nn::product(sizesOf(loops)); }
  /// Whether vectors can be loaded from the weights.
  bool isAligned() const;
};

} // namespace stickle::cpu
