// What the accelerator can do for one op of the hub. Ops are recognized by their maps and bodies,
// so every front end gains alike.
#pragma once

#include "nnpa/offload/Costs.h"
#include "nnpa/offload/Offloader.h"

#include "llvm/ADT/MapVector.h"

#include <functional>

namespace stickle::nnpa {

struct OffloadMatch {
  using Build = std::function<SmallVector<Value>(Offloader &)>;

  static constexpr StringLiteral kUsualRemedy =
      "writing it with operators that the accelerator has";

  static OffloadMatch refuse(const Twine &why, StringLiteral remedy = kUsualRemedy) {
    return {.obstacle = why.str(), .remedy = remedy};
  }

  /// Builds the op's results in ZHigh. It reads the op's operands only then, since their producers
  /// may have been replaced. Null if there is an obstacle.
  Build build;
  /// An estimate of the accelerator's time.
  Cost nanoseconds;
  /// Why the op stays on the CPU, to follow "Conv 'stem' runs on the CPU because".
  std::string obstacle;
  /// The change to the model that would remove the obstacle, to follow "To move:".
  StringLiteral remedy = kUsualRemedy;
  /// Whether the op is worth offloading even if others of its node cannot be.
  bool isHeavy = false;
  /// Whether the op only converts between types, and so does not hold its node back.
  bool isIncidental = false;
  /// Whether the op is a convolution with one channel in each of several groups.
  bool isDepthwise = false;
};

struct OffloadOptions {
  Level level;
  /// Whether products with constant float weights are done in int8.
  bool quantize = false;
};

using OffloadMatches = llvm::MapVector<Operation *, OffloadMatch>;

/// Matches each op of a group that is placed as a whole, and keeps their order. Several ops become
/// one op of the accelerator only within such a group.
OffloadMatches matchOffloads(ArrayRef<Operation *> group, const OffloadOptions &options,
                             nn::ConstantAnalysis &constants);

// The families that `matchOffloads` chooses from. Floats in `op` have at most 32 bits.
OffloadMatch matchElementwise(linalg::GenericOp op, Level level, nn::ConstantAnalysis &constants);
OffloadMatch matchContraction(linalg::GenericOp op, const OffloadOptions &options,
                              nn::ConstantAnalysis &constants);
OffloadMatch matchReduction(linalg::GenericOp op, Level level);
OffloadMatch matchSoftmax(linalg::SoftmaxOp op, Level level);
/// Has only the ops that are steps of a softmax's logarithm.
OffloadMatches matchLogSoftmaxes(ArrayRef<Operation *> group, Level level);
OffloadMatch matchRecurrent(nn::RecurrentOp op, Level level);

/// The number in every element of `value`, or in a scalar, if it is a constant.
std::optional<double> numberIn(Value value);
/// The largest magnitude in a constant of several numbers, if that is too small for DLFLOAT16.
std::optional<double> largestIfTiny(Value tensor);

} // namespace stickle::nnpa
