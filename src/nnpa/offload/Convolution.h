// A contraction as the accelerator's Conv2D.
//
// The accelerator has no groups, and works on whole sticks of 64 channels. So groups are gathered
// into blocks that fill whole sticks, and each block is one convolution, whose kernel holds zeros
// between the channels of one group and the filters of another.
#pragma once

#include "nnpa/offload/Image.h"
#include "nnpa/offload/Product.h"

namespace stickle::nnpa {

class Convolution {
public:
  static std::optional<Convolution> match(const Product &product, Level level);

  double nanoseconds(Level level) const;
  Value build(Offloader &offloader) const;

private:
  Convolution(const Product &product, const Image &image) : product(product), image(image) {}
  Value buildKernel(ImplicitLocOpBuilder &builder) const;

  const Product &product;
  Image image;
  /// `channels` and `filters` are those of one group.
  int64_t groups = 1, channels = 0, filters = 0, groupsPerBlock = 1;
};

} // namespace stickle::nnpa
