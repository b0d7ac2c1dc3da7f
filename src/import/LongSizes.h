// A size can appear several times in the next one, so a chain of slices or pads would grow
// exponentially if long expressions were not cut off.
#pragma once

#include "size/Size.h"

namespace stickle {

/// A new symbol that stands for `size`, if its expression is long.
std::optional<nn::Size> nameIfLong(ImplicitLocOpBuilder &builder, const nn::Size &size);

} // namespace stickle
