// What TOSA's convolutions and pools share.
#pragma once

#include "import/SlidingWindow.h"
#include "import/tosa/Node.h"

namespace stickle::tosa_input {

/// A window that slides over a padded input. The loops are the result's axes, then the window's
/// taps, and then any that the caller adds.
struct Window : SlidingWindow {
  Window(Node &node, Value unpadded, ArrayRef<Size> kernel, ArrayRef<Size> padding,
         ArrayRef<int64_t> strides, ArrayRef<int64_t> dilations, Value filler = {});

  AffineExpr loop(unsigned position) const { return getAffineDimExpr(position, context); }
  SmallVector<AffineExpr> loops(unsigned first, unsigned count) const {
    return llvm::map_to_vector(llvm::seq(first, first + count),
                               [&](unsigned n) { return loop(n); });
  }
  SmallVector<AffineExpr> resultAxes() const { return loops(0, shape.size()); }
  SmallVector<AffineExpr> taps() const { return loops(shape.size(), rank()); }
  SmallVector<AffineExpr> inputAt(AffineExpr channel) const {
    SmallVector<AffineExpr> read{loop(0)};
    read.append(subscripts(context, 1, shape.size()));
    read.push_back(channel);
    return read;
  }
  SmallVector<AffineMap, 4> maps(ArrayRef<AffineExpr> ofInput,
                                 ArrayRef<AffineExpr> ofKernel) const {
    return AffineMap::inferFromExprList({ofInput, ofKernel, resultAxes()}, context);
  }
  /// For weights that are [output channel, taps..., input channel].
  SmallVector<AffineMap, 4> convolutionMaps() const;

  MLIRContext *context;
  Value input;
  /// Of the result; the last size starts as the input's channels.
  Shape shape;
};

/// Like Node::contract, for factors whose last axis is summed over, but each sum's error depends on
/// its own terms alone. Winograd's algorithm would mix those of a whole tile of pixels.
Value contractDirectly(Node &node, Value lhs, Value rhs, ArrayRef<AffineMap> maps,
                       ArrayRef<Size> shape, Type accumulator);
/// Adds the operand at `position` along the last axis, and gives the result's type.
Value addBias(Node &node, Value sums, unsigned position = 2);

} // namespace stickle::tosa_input
