// A mean or a norm may be an ordinary number where the sum that it is made from is not.
#pragma once

#include "Mlir.h"

namespace stickle::nn {

/// A unit attribute in a generic's body, which asks for the right result even where a sum on the
/// way to it overflows or underflows. It is on the division of a sum by its number of terms, on the
/// root of a sum of squares, or on the division of a vector by its L1 or L2 norm.
constexpr StringLiteral kFullRangeAttr = "nn.full_range";

} // namespace stickle::nn
