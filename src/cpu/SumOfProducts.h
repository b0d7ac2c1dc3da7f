// A generic whose body is `out += left * right`. Contraction and DirectProduct are two ways to
// divide its loops.
#pragma once

#include "ir/Generics.h"

namespace stickle::cpu {

/// With fewer columns than this, vectors are better run along the depth.
constexpr int64_t kMinColumns = 4;

struct SumOfProducts {
  linalg::GenericOp op;
  nn::Factor left, right;
  nn::Shape loopSizes;
  /// The result's innermost loop, along which vectors run.
  unsigned column;

  /// Gives the factors in the order of the body.
  static std::optional<SumOfProducts> match(Operation *op);

  AffineMap mapOf(const nn::Factor &factor) const;
  bool uses(const nn::Factor &factor, unsigned loop) const {
    return mapOf(factor).isFunctionOfDim(loop);
  }
  /// The loops of `map` that have more than one iteration, from the outside in.
  SmallVector<unsigned> walkedBy(AffineMap map) const {
    return nn::dropUnitLoops(nn::loopsOf(map), loopSizes);
  }
  nn::Shape sizesOf(ArrayRef<unsigned> loops) const;
  nn::Size countOf(ArrayRef<unsigned> loops) const { return nn::product(sizesOf(loops)); }
};

/// The index of each of a product's loops, at the point where code is being written.
class LoopIndices {
public:
  explicit LoopIndices(const SumOfProducts &product)
      : product(product), indices(product.loopSizes.size()) {}

  /// Moves a group of loops to a row-major position among their iterations.
  void set(ArrayRef<unsigned> group, const nn::Size &position);
  nn::Size &operator[](unsigned loop) { return indices[loop]; }
  operator ArrayRef<nn::Size>() const { return indices; }
  nn::Shape inResult() const { return nn::evaluate(nn::resultMapOf(product.op), indices); }

private:
  const SumOfProducts &product;
  nn::Shape indices;
};

} // namespace stickle::cpu
