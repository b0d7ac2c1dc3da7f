// A sum that runs on in one accumulator drifts: where the terms are alike, so are the errors of
// rounding, and past 2^24 of them a term adds nothing at all. So a long sum is cut into blocks.
// Each is summed from zero in the terms' own type, and the blocks' sums are added up in f64.
#pragma once

#include "cpu/codegen/VectorContext.h"

namespace stickle::cpu {

/// Some iterations of a nest of loops: `counts[loop]` of each loop, from `begins[loop]` on.
struct LoopBlock {
  static LoopBlock whole(const Shape &sizes) { return {Shape(sizes.size()), sizes}; }
  Shape begins, counts;
};

struct SumNest {
  /// The steps of a block. A sum of equal terms is then within a few ulps.
  static constexpr int64_t kTermsPerBlock = 16;
  /// A product keeps every register busy, so its blocks are as deep as a GEMM's slabs.
  static constexpr int64_t kProductsPerBlock = 256;

  /// Whether it has, or may have, more steps than a few blocks.
  bool isLong() const;
  /// `initial` plus what `sumBlock` gives for each block.
  Values sumInBlocks(ImplicitLocOpBuilder &builder, ValueRange initial,
                     function_ref<Values(const LoopBlock &)> sumBlock) const;

  Shape loopSizes;
  /// The loops that are summed over, from the outside in.
  ArrayRef<unsigned> loops;
  int64_t stepsPerBlock;
  /// The iterations that the innermost loop does in one step.
  int64_t width = 1;
};

} // namespace stickle::cpu
