// A contraction seen as a stack of matrix products.
#pragma once

#include "ir/Generics.h"
#include "nnpa/offload/OffloadMatch.h"

namespace stickle::nnpa {

using Loops = SmallVector<unsigned>;
Loops join(ArrayRef<Loops> groups);

struct Product {
  /// `op` is a contraction. Weights, or else the factor that gives the result's rows, become `y`.
  Product(linalg::GenericOp op, nn::ConstantAnalysis &constants);

  Size extent(const Loops &loops) const;
  /// `tensor`, which is indexed as `factor` is, with an axis per loop of `groups`.
  Value spread(ImplicitLocOpBuilder &builder, const nn::Factor &factor, Value tensor,
               ArrayRef<Loops> groups) const;
  /// The same with an axis per group.
  Value merge(ImplicitLocOpBuilder &builder, const nn::Factor &factor, Value tensor,
              ArrayRef<Loops> groups) const;
  /// The groups of `x` and `y` as matrices or, if there is a stack, as stacks.
  SmallVector<Loops> groupsOfX() const { return stacked(rows, shared); }
  SmallVector<Loops> groupsOfY() const { return stacked(shared, columns); }
  /// The op's result from its stack, rows and columns.
  Value finish(Offloader &offloader, Value tensor) const;
  double nanoseconds(Level level) const;

  linalg::GenericOp op;
  Shape sizes;
  nn::Factor x, y;
  bool hasConstantY;
  /// A loop of size 1 is in no stack.
  Loops stack, rows, columns, shared;

private:
  SmallVector<Loops> stacked(const Loops &first, const Loops &second) const;
};

/// A product of 8-bit integers.
OffloadMatch matchIntegerProduct(const Product &product, Level level);
/// A product of floats, by way of int8.
Value quantizeProduct(const Product &product, Offloader &offloader);

} // namespace stickle::nnpa
