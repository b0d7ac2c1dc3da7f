// A Linalg op taken apart, so that any part of its body can be made an op of its own.
#pragma once

#include "size/Size.h"

namespace stickle::mlir_input {

struct Access {
  Value tensor;
  AffineMap map;
  /// The value of the body that stands for the tensor's element.
  Value element;
};

struct LoopNest {
  /// What some values of the body are computed from.
  struct Slice {
    /// In the body's order.
    SmallVector<Operation *> steps;
    SmallVector<Access> inputs, outputs;
    /// The loops that the inputs' maps and the steps mention.
    llvm::SmallBitVector loops;
  };

  Slice sliceOf(ValueRange values) const;
  /// A linalg.generic that stores each of `values` through the access in the same position. Loops
  /// that neither an access nor a value depends on are kept only if `keepsAllLoops`.
  SmallVector<Value> build(ImplicitLocOpBuilder &builder, ArrayRef<Access> results,
                           ValueRange values, bool keepsAllLoops = true) const;

  nn::Shape loopSizes;
  SmallVector<Access> inputs, outputs;
  Block *body;
};

/// Moves the body's assertions out before it, and adds those that its tensor.extract ops lack.
void hoistChecks(ImplicitLocOpBuilder &builder, LoopNest &nest);

} // namespace stickle::mlir_input
