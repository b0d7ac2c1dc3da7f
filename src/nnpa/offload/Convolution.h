// A contraction as the accelerator's Conv2D.
//
// The accelerator has no groups, and works on whole sticks of 64 channels. So groups are gathered
// into blocks that fill whole sticks, and each block is one convolution, whose kernel holds zeros
// between the channels of one group and the filters of another.
#pragma once

#include "nnpa/offload/Image.h"
#include "nnpa/offload/Product.h"

namespace stickle::nnpa {

struct Convolution {
  static std::optional<Convolution> match(const Product &product, Level level);

  double nanoseconds(Level level) const;
  Value build(Offloader &offloader) const;
  Value buildKernel(ImplicitLocOpBuilder &builder) const;

  const Product &product;
  Image image;
  /// `channels` and `filters` are those of one group.
  int64_t groups, channels, filters, groupsPerBlock;
};

} // namespace stickle::nnpa
