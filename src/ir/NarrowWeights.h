// Finds the narrow numbers behind a tensor of floats, through the views and conversions that
// exporters put after them.
#pragma once

#include "ir/Dequantization.h"
#include "size/Size.h"

namespace stickle::nn {

/// A unit attribute on a generic that takes numbers out of the bytes that they share.
constexpr StringLiteral kUnpacksAttr = "nn.unpacks";
/// A unit attribute on an nn.dequantize of weights. The model allows their products to round the
/// other factor to integers.
constexpr StringLiteral kAllowsRoundingAttr = "nn.allows_rounding";

/// A copy of a reshape, a slice, a pad or a copying generic that reads another tensor of the same
/// shape. Of a generic that converts, it repeats only the moving of elements.
Value viewAgain(ImplicitLocOpBuilder &builder, Operation *view, Value tensor, Value padding = {});

/// 16-bit floats, or integers of up to 8 bits that are dequantized.
class NarrowWeights {
public:
  /// For each axis, how many neighbouring elements share their scale and their zero point.
  using Blocks = SmallVector<int64_t>;

  /// Gives nothing for a tensor that is small, or whose sizes are not fixed.
  static std::optional<NarrowWeights> match(Value tensor);

  /// The narrow numbers, in the tensor's shape.
  Value buildStored(ImplicitLocOpBuilder &builder) const;
  /// Blocks that take in the whole of `axes` or, along a lone axis, as much of it as they can.
  std::optional<Blocks> findBlocks(ArrayRef<unsigned> axes) const;
  /// A tensor with the parameter of each block. `blocks` come from findBlocks.
  Value buildParameter(ImplicitLocOpBuilder &builder, const Dequantization::Parameter &parameter,
                       const Blocks &blocks) const;

  /// Absent for floats.
  std::optional<Dequantization> dequantization;
  /// The narrowest floats that the numbers pass through.
  Type real;

private:
  /// The blocks of the tensor, and then those of each step's source.
  std::optional<SmallVector<Blocks>> traceBlocks(const Blocks &blocks) const;

  Value tensor, source;
  /// From the tensor back to the source.
  SmallVector<Operation *> steps;
};

} // namespace stickle::nn
