// The input of a convolution or a pool, as the accelerator's [N, H, W, C].
#pragma once

#include "nnpa/offload/Offloader.h"

namespace stickle::nnpa {

class Image {
public:
  /// Nothing unless windows slide along at most two axes, undilated and within the limits. The
  /// channels are a reduction of a convolution, and the last axis without a window of a pool.
  /// The axis of `groupLoop` becomes the outer part of the channels.
  static std::optional<Image> match(linalg::GenericOp op, OpOperand &input, bool isConvolution,
                                    std::optional<unsigned> groupLoop = {});

  /// The input, stickified, and the window's attributes. Padding with `neutral` is left to the
  /// accelerator where its rule gives the same.
  std::pair<Value, SmallVector<NamedAttribute>> stick(Offloader &offloader,
                                                      std::optional<double> neutral) const;

  /// Loops, in the accelerator's order. Axes that the input lacks have none.
  SmallVector<unsigned> positionLoops() const { return loopsIn(&Axis::position); }
  SmallVector<unsigned> tapLoops() const { return loopsIn(&Axis::tap); }
  SmallVector<unsigned> channelLoops() const;
  /// The kernel's height and width.
  std::array<int64_t, 2> kernel() const { return {axes[1].kernel, axes[2].kernel}; }

private:
  /// An axis that is read at `position * stride + tap`.
  struct Axis {
    std::optional<int64_t> number;
    std::optional<unsigned> position, tap;
    int64_t stride = 1, kernel = 1;
    bool isPlain() const { return !tap && stride == 1; }
  };

  static std::optional<Axis> parse(linalg::GenericOp op, AffineExpr index, ArrayRef<Size> sizes);
  SmallVector<unsigned> loopsIn(std::optional<unsigned> Axis::*role) const;
  bool takeGroupedChannels(SmallVectorImpl<Axis> &all, unsigned groupLoop);
  Value mergeGroups(ImplicitLocOpBuilder &builder, Value tensor) const;
  Value toChannelsLast(ImplicitLocOpBuilder &builder, Value tensor) const;
  bool padsAsSame(tensor::PadOp pad) const;
  Size windowCount(const Axis &axis) const { return axis.position ? sizes[*axis.position] : 1; }

  OpOperand *input = nullptr;
  Shape sizes;
  std::array<Axis, 4> axes;
  /// Whether the input has one axis for groups and the next for their channels. `axes` are
  /// numbered as if those were one.
  bool splitsChannels = false;
};

} // namespace stickle::nnpa
