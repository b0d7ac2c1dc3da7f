#include "cpu/codegen/LongSums.h"

#include "cpu/codegen/Blocking.h"

namespace stickle::cpu {
namespace {

/// Up to this many blocks, one accumulator does nearly as well.
constexpr int64_t kFewBlocks = 4;

/// The loop that blocks cut. Those inside it are whole in each block, and those outside it fixed.
struct Cut {
  /// Its position in the nest.
  size_t position;
  /// Its iterations in a block, and in a step.
  int64_t length, unit;
};

/// Gives nothing if the whole nest has no more than `maxSteps` steps.
std::optional<Cut> findCut(const SumNest &nest, int64_t maxSteps) {
  int64_t unit = nest.width;
  for (size_t position : llvm::reverse(llvm::seq(nest.loops.size()))) {
    std::optional<int64_t> steps = nest.loopSizes[nest.loops[position]].ceilDiv(unit).constant();
    if (!steps || *steps > maxSteps)
      return Cut{position, maxSteps * unit, unit};
    maxSteps /= std::max<int64_t>(*steps, 1);
    unit = 1;
  }
  return std::nullopt;
}

Values walkBlocks(ImplicitLocOpBuilder &builder, const SumNest &nest, const Cut &cut,
                  size_t position, LoopBlock block, ValueRange totals,
                  function_ref<Values(const LoopBlock &)> sumBlock) {
  if (position > cut.position) {
    Values sums = sumBlock(block);
    for (auto [sum, total] : llvm::zip_equal(sums, totals))
      sum = Expr(builder, total) + Expr(builder, sum).to(getElementTypeOrSelf(total));
    return sums;
  }
  unsigned loop = nest.loops[position];
  const Size &size = nest.loopSizes[loop];
  int64_t length = position == cut.position ? cut.length : 1;
  return buildLoop(builder, 0, size, length, totals, [&](Value counter, ValueRange carried) {
    block.begins[loop] = Size::symbol(counter);
    block.counts[loop] = size.mod(length) == 0
                             ? length
                             : countFrom(builder, block.begins[loop], size, length, cut.unit);
    return walkBlocks(builder, nest, cut, position + 1, block, carried, sumBlock);
  });
}

} // namespace

bool SumNest::isLong() const { return findCut(*this, kFewBlocks * stepsPerBlock).has_value(); }

Values SumNest::sumInBlocks(ImplicitLocOpBuilder &builder, ValueRange initial,
                            function_ref<Values(const LoopBlock &)> sumBlock) const {
  Values totals = initial;
  for (Value &total : totals)
    if (Expr start(builder, total); start.isFloat())
      total = start.to(builder.getF64Type());
  totals = walkBlocks(builder, *this, *findCut(*this, stepsPerBlock), 0,
                      LoopBlock::whole(loopSizes), totals, sumBlock);
  for (auto [total, start] : llvm::zip_equal(totals, initial))
    total = Expr(builder, total).to(getElementTypeOrSelf(start));
  return totals;
}

} // namespace stickle::cpu
