// A chain of direct products over images can run a line at a time. Each stage then keeps only the
// few lines that the next one's window covers, and those stay in the cache.
#pragma once

#include "cpu/Stage.h"

namespace stickle::cpu {

/// The stage's product with a line of an [image, line, pixel, channel] result as its rows, if it
/// has that form.
std::optional<DirectProduct> matchByLines(const Stage &stage);

/// Line `i` of a stage reads `lines` lines of `image`, from line `i * stride - padding` on.
struct LineWindow {
  static std::optional<LineWindow> match(const Stage &stage, const OpSet &inlined);

  /// Nothing else reads it.
  Value image;
  int64_t lines, stride;
  Size padding;
};

} // namespace stickle::cpu
