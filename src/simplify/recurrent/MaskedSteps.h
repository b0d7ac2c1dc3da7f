// Runs a masked recurrent layer as a plain one. A masked step leaves the states as they are, so
// each sequence's other steps can move to its front, and the results back to where the steps were:
//
//   mask      1  0  1  1  0
//   packed    x0 x2 x3 0  0     the layer gives   a b c . .
//   unpacked  a  a  b  c  c     or, with zeros,   a 0 b c 0
#pragma once

#include "size/Size.h"

namespace stickle::simplify {

class MaskedSteps {
public:
  /// `mask` is [T, B], and true for the steps that count.
  MaskedSteps(ImplicitLocOpBuilder &builder, Value mask);

  /// Takes and gives [T, B, F].
  Value pack(Value x) const;
  /// [T, B, 1], with ones where `pack` has no step to give and zeros elsewhere.
  Value markPadding() const;
  /// The results of `count` steps from `first` on, given the layer's, which are [T, B, H]. Step -1
  /// has `start`, which is [B, H]. A masked step repeats the one before it, or else gives zeros.
  Value unpack(Value results, Value start, bool repeats, const nn::Size &first,
               const nn::Size &count) const;

private:
  ImplicitLocOpBuilder &builder;
  /// [T + 1, B]: how many steps count before each.
  Value ranks;
  /// [T, B]: the step that each packed one was, or -1.
  Value origins;
};

} // namespace stickle::simplify
