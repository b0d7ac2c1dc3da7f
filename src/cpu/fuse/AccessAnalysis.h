// What a fused group reads and computes at one point, found by writing it into a kernel that is
// thrown away. Questions about strides then have the very answers that the real code will meet.
#pragma once

#include "cpu/fuse/FusedGroup.h"

namespace stickle::cpu {

/// Axes are those of the anchor's result if it has a schedule, and else of the group's domain.
class AccessAnalysis {
public:
  AccessAnalysis(const FusedGroup &group, const OpSet &inlined, KernelLibrary &library);

  bool isVectorizable() const { return trace.vectorizable; }
  bool reduces() const { return trace.reduces; }

  /// Whether the group's reduction walks memory better than its own innermost loop would.
  bool prefersLanesInReduction() const;
  /// Whether one loop over two axes of the domain, `outer` fixed at 0, reaches the same elements.
  bool canMerge(unsigned outer, unsigned inner, const Size &innerSize) const;
  /// Whether some load is contiguous along `outer`, and far apart along `inner`.
  bool readsTransposed(unsigned outer, unsigned inner) const;
  /// Whether, at each position along `rowAxes`, the group reads only that row of `tensor`.
  bool readsOwnRow(Value tensor, ArrayRef<unsigned> rowAxes, const Size &rowLength) const;
  auto tensorsRead() const {
    return llvm::map_range(trace.loads, [](const Trace::Load &load) { return load.tensor; });
  }

private:
  Kernel kernel;
  Shape domain, indices;
  Values counters;
  Trace trace;
};

} // namespace stickle::cpu
