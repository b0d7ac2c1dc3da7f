#include "cpu/schedule/DirectWriter.h"

#include "cpu/codegen/Memory.h"
#include "cpu/fuse/AccessAnalysis.h"
#include "ir/Constants.h"

namespace stickle::cpu {
namespace {

constexpr int64_t kMaxHeldTaps = 7, kMaxUnrolledSteps = 9;

/// Of the heights near `limit`, one that leaves no rows over saves a second copy of the code.
int64_t fitHeight(int64_t rows, int64_t limit) {
  for (int64_t height = limit; 4 * height > 3 * limit; --height)
    if (rows % height == 0)
      return height;
  return llvm::divideCeil(rows, llvm::divideCeil(rows, limit));
}

} // namespace

DirectWriter::DirectWriter(Kernel &kernel, const FusedGroup &group, Contraction direct)
    : product(std::move(direct)), rowCount(product.countOf(product.rows)), kernel(kernel),
      builder(kernel.builder), group(group), elements(kernel), loops(builder, product) {
  if (product.slides)
    if (auto taps = product.loopSizes[product.depth.back()].constant(); taps <= kMaxHeldTaps)
      heldTaps = taps.value_or(0);
  chooseTile(AccessAnalysis(group, kernel.inlined, kernel.library).isVectorizable());
}

void DirectWriter::chooseTile(bool isVectorizable) {
  const Target &target = kernel.library.target;
  const Size &columns = product.columns();
  // For sums and weights; the data needs one more.
  int64_t registers = target.vectorRegisters - 1;
  int64_t lanes = target.vectorBytes / nn::storageBytes(product.accumulator());
  int64_t weights = std::max<int64_t>(heldTaps, 1);
  width =
      chooseWidth(columns, lanes, 2 * weights + target.tuning.narrowTileRows <= registers ? 2 : 1);
  if (!isVectorizable)
    width = 1;
  if (width == lanes && columns.mod(3 * lanes) == 0 && heldTaps == 0)
    pieces = 3;
  height = std::min(registers / (pieces * llvm::divideCeilSigned(width, lanes)) - weights,
                    target.tuning.narrowTileRows);
  if (std::optional<int64_t> rows = rowCount.constant(); rows > 0)
    height = fitHeight(*rows, height);
}

void DirectWriter::write(ArrayRef<Size> batchIndices, const Size &first, const Size &count) {
  for (auto [loop, index] : llvm::zip_equal(product.batch, batchIndices))
    loops[loop] = index;
  Size rest = rowCount.mod(height), whole = rest == 0 ? count : count - count.mod(height);
  writeTiles(first, first + whole, height);
  if (rest != 0)
    writeTiles(first + whole, first + count, rest.constant().value_or(1));
}

/// Sets the loops to those of one of the tile's sums, which count by rows.
void DirectWriter::selectSum(int64_t sum) {
  loops.set(product.rows, firstRow + sum / pieces);
  loops[product.column] = firstColumn + sum % pieces * width;
}

void DirectWriter::writeTiles(const Size &begin, const Size &end, int64_t rows) {
  Size columns = product.columns().floorDiv(pieces);
  buildLoop(builder, begin, end, rows, [&](Value row) {
    firstRow = Size::symbol(row);
    buildLoop(builder, 0, product.countOf(product.groups), [&](const Size &position) {
      loops.set(product.groups, position);
      buildVectorMap(builder, 0, columns, width, [&](const VectorContext &lanes) {
        along = lanes;
        writeTile(rows);
      });
    });
  });
}

void DirectWriter::writeTile(int64_t rows) {
  // The materialized part is the same in every lane.
  firstColumn = along.index() + materialize(builder, along.index() * (pieces - 1));
  Value zero = along.broadcast(builder, zeroOf(builder, product.accumulator()));
  ElementEmitter inner = elements.across(along);
  Values zeros(rows * pieces, zero);
  SumNest nest{product.loopSizes, ArrayRef(product.depth).drop_back(heldTaps > 0),
               SumNest::kProductsPerBlock / std::max<int64_t>(heldTaps, 1)};
  auto sumBlock = [&](const LoopBlock &block) {
    return accumulate(inner, block, nest.loops, zeros);
  };
  Values sums = product.accumulator().isFloat() && nest.isLong()
                    ? nest.sumInBlocks(builder, zeros, sumBlock)
                    : sumBlock(LoopBlock::whole(product.loopSizes));
  for (auto [position, sum] : llvm::enumerate(sums)) {
    selectSum(position);
    ElementEmitter own = inner;
    group.writeFromSum(own, sum, loops.inResult());
  }
}

/// Runs a block's part of the `remaining` loops of depth.
Values DirectWriter::accumulate(ElementEmitter inner, const LoopBlock &block,
                                ArrayRef<unsigned> remaining, Values sums) {
  if (remaining.empty())
    return addTaps(inner, std::move(sums));
  auto step = [&](const Size &index, ValueRange carried) {
    loops[remaining.front()] = index;
    return accumulate(inner, block, remaining.drop_front(), carried);
  };
  const Size &begin = block.begins[remaining.front()], &count = block.counts[remaining.front()];
  Size steps = heldTaps;
  for (unsigned loop : remaining)
    steps *= block.counts[loop];
  if (steps.constant() < 1 || steps.estimate() > kMaxUnrolledSteps)
    return buildLoop(
        builder, begin, begin + count, 1, sums,
        [&](Value counter, ValueRange carried) { return step(Size::symbol(counter), carried); });
  for (int64_t index : llvm::seq(count.estimate()))
    sums = step(begin + index, sums);
  return sums;
}

/// Adds every held tap to every row. In this order, each element of the data needs a register only
/// briefly.
Values DirectWriter::addTaps(ElementEmitter &inner, Values sums) {
  int64_t count = sums.size(), taps = std::max<int64_t>(heldTaps, 1);
  for (int64_t diagonal : llvm::seq(count + taps - 1)) {
    for (int64_t tap : llvm::seq(taps)) {
      int64_t sum = diagonal - tap;
      if (sum < 0 || sum >= count)
        continue;
      selectSum(sum);
      if (heldTaps > 0)
        loops[product.depth.back()] = tap;
      Value data = loops.read(product.left, product.accumulator(), inner, along);
      Value weights = loops.read(product.right, product.accumulator(), inner, along);
      sums[sum] = multiplyAdd(builder, data, weights, sums[sum]);
    }
  }
  return sums;
}

} // namespace stickle::cpu
