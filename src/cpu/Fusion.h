// Decides which tensors get a buffer, and which are computed where they are used.
#pragma once

#include "cpu/Stage.h"

#include <deque>

namespace stickle::cpu {

struct FusionPlan {
  /// In the order of their roots.
  std::deque<Stage> stages;
  /// Ops whose elements kernels compute on the spot.
  OpSet inlined;
};

FusionPlan planFusion(Block &block, const Target &target);

/// Where a reshape or a slice starts in its source, if its elements are consecutive there.
std::optional<Size> offsetOfAlias(Operation *op);

/// Stages that one kernel runs a row at a time. All but the last keep their row in scratch memory.
struct RowGroup {
  SmallVector<const Stage *> stages;
  Size rows;
};

/// Groups the stages around each reduction along rows, as in a softmax or a layer normalization.
/// A group also takes the contractions before and after it if they are those of attention. Direct
/// products are grouped by lines. Every other stage is a group of its own.
SmallVector<RowGroup, 0> groupByRows(const FusionPlan &plan, KernelLibrary &library);

/// How many leading axes of `shape` make up `rows`.
std::optional<unsigned> countRowAxes(ArrayRef<Size> shape, const Size &rows);

} // namespace stickle::cpu
