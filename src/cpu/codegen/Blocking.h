// How schedules cut their work into items.
#pragma once

#include "cpu/codegen/Kernel.h"

namespace stickle::cpu {

/// Equal blocks, as few as `limit` allows, in multiples of `unit`.
struct Blocking {
  static Blocking cut(ImplicitLocOpBuilder &builder, const Size &total, const Size &limit,
                      int64_t unit);
  Size lengthOf(const Size &block) const;

  Size total, length, count;
};

/// Scratch for a block of an operand. It remembers which, since consecutive items often share one.
class CachedBlock {
public:
  CachedBlock() = default;
  CachedBlock(Kernel &kernel, Type element, const Size &count);
  /// Runs the code that `gather` writes, unless the scratch holds `block` already.
  Value provide(ImplicitLocOpBuilder &builder, const Size &block,
                function_ref<void()> gather) const;

  Value pointer;

private:
  Value tag;
};

/// The loop over a call's work items, which are the points of `grid`.
void forEachItem(Kernel &kernel, ArrayRef<Size> grid, function_ref<void(ArrayRef<Size>)> body);

/// The indices that follow `indices` in row-major order.
Values nextIndices(ImplicitLocOpBuilder &builder, ValueRange indices, ArrayRef<Size> sizes);

/// `min(total - first, limit)`, known to be a multiple of `unit` if `total` is one.
Size countFrom(ImplicitLocOpBuilder &builder, const Size &first, const Size &total,
               const Size &limit, int64_t unit);

} // namespace stickle::cpu
