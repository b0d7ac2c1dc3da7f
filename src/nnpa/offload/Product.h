// A contraction seen as a stack of matrix products.
#pragma once

#include "ir/Generics.h"
#include "nnpa/offload/OffloadMatch.h"

namespace stickle::nnpa {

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
  /// The groups of `x` or `y` as a matrix or, if there is a stack, as a stack.
  SmallVector<Loops> groupsOf(const nn::Factor &factor) const;
  /// The op's result from its stack, rows and columns.
  Value finish(Offloader &offloader, Value tensor) const;
  Cost nanoseconds(Level level) const;

  linalg::GenericOp op;
  Shape sizes;
  nn::Factor x, y;
  bool hasConstantY;
  /// A loop of size 1 is in no stack.
  Loops stack, rows, columns, shared;
};

/// Nothing unless the accelerator's Conv2D can do it. The match refers to `product`.
std::optional<OffloadMatch> matchConvolution(const Product &product, Level level);
/// A product of 8-bit integers.
OffloadMatch matchIntegerProduct(const Product &product, Level level);
/// A product of floats, by way of int8.
Value quantizeProduct(const Product &product, Offloader &offloader);

} // namespace stickle::nnpa
