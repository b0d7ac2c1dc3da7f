// Decides which tensors get a buffer, and which are computed where they are used.
#pragma once

#include "cpu/fuse/FusedGroup.h"

#include <deque>

namespace stickle::cpu {

struct Fusion {
  /// In the order of their roots.
  std::deque<FusedGroup> groups;
  /// Ops whose elements kernels compute on the spot.
  OpSet inlined;
};

Fusion fuse(Block &block, ScheduleFactory makeSchedule);

/// Where a reshape or a slice starts in its source, if its elements are consecutive there.
std::optional<Size> offsetOfAlias(Operation *op);

} // namespace stickle::cpu
