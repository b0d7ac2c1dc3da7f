// Matches and builds the ops that only move data. The builders look at how their operand was made,
// so reshapes and transposes that undo each other leave nothing behind.
#pragma once

#include "size/Size.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace stickle::nn {

using Permutation = SmallVector<int64_t>;

/// Whether `op` only selects, repeats or reorders the elements of its tensor operands.
bool movesData(Operation *op);
/// The ops that read `tensor`, directly or after it was moved, and do more than move it.
SmallVector<Operation *> readersOf(Value tensor);
/// Axis `i` of the result is axis `permutation[i]` of the input, if `op` is a transpose.
std::optional<Permutation> permutationOf(Operation *op);

/// A tensor as reshapes and transposes of another.
struct View {
  explicit View(Value tensor);
  /// The tensor that the same steps make of one that has the source's shape, and the inverse.
  Value apply(ImplicitLocOpBuilder &builder, Value likeSource) const;
  Value undo(ImplicitLocOpBuilder &builder, Value likeResult) const;
  /// Where an axis of the source ends up, if it stays whole.
  std::optional<unsigned> follow(unsigned axis) const;
  /// Whether nothing else uses the source or a tensor on the way from it.
  bool isExclusive() const;

  Value source;
  /// From the source on.
  SmallVector<Operation *> steps;
};

Value reshaped(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> shape);
Value transposed(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<int64_t> permutation);

/// The elements that `map` reads from `tensor`, as a tensor with an axis per loop in `order`. The
/// other loops have size 1 or go unread.
Value arrange(ImplicitLocOpBuilder &builder, Value tensor, AffineMap map, ArrayRef<Size> loopSizes,
              ArrayRef<unsigned> order);

/// `tensor` under a type of the same shape that knows more or fewer of its sizes.
Value castTo(ImplicitLocOpBuilder &builder, Value tensor, Type type);
/// Each element as a number of another type.
Value converted(ImplicitLocOpBuilder &builder, Value tensor, Type element);

} // namespace stickle::nn
