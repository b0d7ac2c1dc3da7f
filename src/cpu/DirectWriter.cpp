#include "cpu/DirectWriter.h"

#include "cpu/Memory.h"
#include "ir/Constants.h"

namespace stickle::cpu {
namespace {

/// Eight sums keep two multiply-add units busy. Each further row would need a pointer.
constexpr int64_t kMaxRows = 8;
constexpr int64_t kMaxHeldTaps = 7, kMaxUnrolledSteps = 9;

/// Of the heights near `most`, one that leaves no rows over saves a second copy of the code.
int64_t fitHeight(int64_t rows, int64_t most) {
  for (int64_t height = most; 4 * height > 3 * most; --height)
    if (rows % height == 0)
      return height;
  return llvm::divideCeil(rows, llvm::divideCeil(rows, most));
}

} // namespace

DirectWriter::DirectWriter(Kernel &kernel, const Stage &stage, const OpSet &inlined,
                           DirectProduct direct)
    : product(std::move(direct)), rowCount(product.countOf(product.rows)), kernel(kernel),
      builder(kernel.builder), stage(stage), elements(kernel, inlined), loops(product) {
  if (product.slides)
    if (auto taps = product.loopSizes[product.depth.back()].constant(); taps <= kMaxHeldTaps)
      heldTaps = taps.value_or(0);
  chooseTile(Survey(stage, inlined, kernel.library).isVectorizable());
}

void DirectWriter::chooseTile(bool isVectorizable) {
  const Target &target = kernel.library.target;
  const Size &columns = product.loopSizes[product.column];
  // For sums and weights; the data needs one more.
  int64_t registers = target.vectorRegisters - 1;
  int64_t lanes = target.vectorBytes / nn::storageBytes(product.left.value.getType());
  int64_t weights = std::max<int64_t>(heldTaps, 1);
  width = chooseWidth(columns, lanes, 2 * weights + kMaxRows <= registers ? 2 : 1);
  if (!isVectorizable)
    width = 1;
  if (width == lanes && columns.mod(3 * lanes) == 0 && heldTaps == 0)
    pieces = 3;
  height =
      std::min(registers / (pieces * llvm::divideCeilSigned(width, lanes)) - weights, kMaxRows);
  if (std::optional<int64_t> rows = rowCount.constant(); rows > 0)
    height = fitHeight(*rows, height);
}

void DirectWriter::write(ArrayRef<Size> outerIndices, const Size &first, const Size &count) {
  for (auto [loop, index] : llvm::zip_equal(product.outer, outerIndices))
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
  Size columns = product.loopSizes[product.column].floorDiv(pieces);
  buildLoop(builder, begin, end, rows, {}, [&](Value row, ValueRange) {
    firstRow = Size::symbol(row);
    buildLoop(builder, 0, product.countOf(product.groups), [&](const Size &group) {
      loops.set(product.groups, group);
      buildLaneMap(builder, 0, columns, width,
                   [&](const LaneGroup &along) { writeTile(along, rows); });
    });
    return Values();
  });
}

void DirectWriter::writeTile(const LaneGroup &along, int64_t rows) {
  // The pinned part is the same in every lane.
  firstColumn = along.index() + materialize(builder, along.index() * (pieces - 1));
  Value zero = along.broadcast(builder, zeroOf(builder, product.left.value.getType()));
  Elements inner = elements.across(along);
  Values sums = accumulate(inner, ArrayRef(product.depth).drop_back(heldTaps > 0),
                           Values(rows * pieces, zero));
  for (auto [position, sum] : llvm::enumerate(sums)) {
    selectSum(position);
    Elements own = inner;
    stage.writeFromSum(own, sum, loops.inResult());
  }
}

/// Runs the `remaining` loops of depth.
Values DirectWriter::accumulate(Elements inner, ArrayRef<unsigned> remaining, Values sums) {
  if (remaining.empty())
    return addTaps(inner, std::move(sums));
  auto step = [&](const Size &index, ValueRange carried) {
    loops[remaining.front()] = index;
    return accumulate(inner, remaining.drop_front(), carried);
  };
  const Size &size = product.loopSizes[remaining.front()];
  int64_t steps = product.countOf(remaining).constant().value_or(0) * heldTaps;
  if (steps == 0 || steps > kMaxUnrolledSteps)
    return buildLoop(builder, 0, size, 1, sums, [&](Value counter, ValueRange carried) {
      return step(Size::symbol(counter), carried);
    });
  for (int64_t index : llvm::seq(size.estimate()))
    sums = step(index, sums);
  return sums;
}

/// Adds every held tap to every row. In this order, each element of the data needs a register only
/// briefly.
Values DirectWriter::addTaps(Elements &inner, Values sums) {
  int64_t count = sums.size(), taps = std::max<int64_t>(heldTaps, 1);
  for (int64_t diagonal : llvm::seq(count + taps - 1)) {
    for (int64_t tap : llvm::seq(taps)) {
      int64_t sum = diagonal - tap;
      if (sum < 0 || sum >= count)
        continue;
      selectSum(sum);
      if (heldTaps > 0)
        loops[product.depth.back()] = tap;
      sums[sum] = inner.addIteration(product.op, loops, sums[sum]).front();
    }
  }
  return sums;
}

} // namespace stickle::cpu
