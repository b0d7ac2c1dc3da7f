// The limits that hold for every kind of model. docs/limits.md states them.
#pragma once

#include "size/Size.h"

namespace stickle {

constexpr size_t kMaxRank = 32;
/// Far more than any machine holds, and small enough that byte counts never overflow.
constexpr uint64_t kMaxElements = uint64_t{1} << 48;
/// How deep subgraphs, regions, calls and views may nest.
constexpr unsigned kMaxNesting = 64;

/// Refuses negative sizes, and ranks and element counts past the limits.
void expectPossibleShape(ArrayRef<nn::Size> shape, LocationAttr loc = {});
/// A new symbol that stands for `size`, if its expression is long. A size can appear several times
/// in the next one, so a chain of slices or pads would otherwise grow exponentially.
std::optional<nn::Size> nameIfLong(ImplicitLocOpBuilder &builder, const nn::Size &size);

} // namespace stickle
