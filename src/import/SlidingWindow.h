// The geometry of the window that a convolution or a pool slides over its input's spatial axes.
#pragma once

#include "size/Size.h"

namespace stickle {

struct SlidingWindow {
  int64_t rank() const { return kernel.size(); }
  /// From the first tap to the last.
  nn::Size extent(int64_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  /// At how many positions the whole window fits along an axis of the padded input.
  nn::Size countPositions(int64_t axis, const nn::Size &padded) const {
    return (padded - extent(axis)).floorDiv(strides[axis]) + 1;
  }
  /// Where the padded input is read, given the first of the loops over positions and over taps.
  SmallVector<AffineExpr> subscripts(MLIRContext *context, int64_t firstPosition,
                                     int64_t firstTap) const {
    return llvm::map_to_vector(llvm::seq(rank()), [&](int64_t axis) {
      return getAffineDimExpr(firstPosition + axis, context) * strides[axis] +
             getAffineDimExpr(firstTap + axis, context) * dilations[axis];
    });
  }

  nn::Shape kernel;
  SmallVector<int64_t> strides, dilations;
};

} // namespace stickle
