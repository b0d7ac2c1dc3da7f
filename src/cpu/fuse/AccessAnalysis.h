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
  /// Whether the reduction steps over whole rows of a tensor, which lie at least `bytes` apart.
  /// Only tensors of at least `minElements` count.
  bool reducesAcross(int64_t bytes, int64_t minElements) const;
  /// Whether every load has an even stride along `axis`, as far as the trace shows.
  bool isEvenAlong(unsigned axis) const;
  /// Whether lanes along `inner` gather at indices that are the same all along `outer`.
  bool sharesIndices(unsigned outer, unsigned inner) const;
  /// A few steps along `axis` after which loads that repeat elements, as in an enlarged image, have
  /// moved on evenly. It is 1 if there are no such loads.
  int64_t periodAlong(unsigned axis) const;
  /// The margins that depend on `axis` alone, with `index` as the position along it. Each rises or
  /// falls by 1 at a step.
  SmallVector<Size, 2> marginsAlong(unsigned axis, const Size &index) const;
  /// Whether, at each position along `rowAxes`, the group reads only that row of `tensor`.
  bool readsOwnRow(Value tensor, ArrayRef<unsigned> rowAxes, const Size &rowLength) const;
  auto tensorsRead() const {
    return llvm::map_range(trace.loads, [](const Trace::Load &load) { return load.tensor; });
  }

private:
  /// Whether the value was made for the trace, as counters and data are.
  bool isOwn(Value symbol) const;
  /// Whether data, or arithmetic that is no polynomial, says where it reads.
  bool isGather(const Trace::Load &load) const;

  Kernel kernel;
  Shape domain, indices;
  Values counters;
  Trace trace;
};

} // namespace stickle::cpu
