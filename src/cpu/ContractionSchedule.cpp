// How contractions are cut into work items, alone and as the two halves of attention.
#include "cpu/Schedules.h"

#include "cpu/ProductWriter.h"

namespace stickle::cpu {
namespace {

/// Rows in a block: enough to hide fetching each weight, few enough for the second-level cache.
constexpr int64_t kMaxRows = 144, kMinRows = 64, kGatheredElements = 48 << 10;
/// Narrow blocks share well between threads. Where an item would be short, they are wide.
constexpr int64_t kNarrowColumns = 64, kWideColumns = 256, kShallowDepth = 64;
/// Attention keeps two copies of a block's scores, before and after the softmax.
constexpr int64_t kScoreElements = 16 << 10, kMinQueries = 24;

} // namespace

Size writeContraction(Kernel &kernel, const Stage &stage, const OpSet &inlined) {
  ProductWriter writer(kernel, stage, inlined);
  int64_t depth = std::max<int64_t>(writer.depth.estimate(), 1), height = writer.product.tile.rows;
  int64_t mostRows =
      writer.gathersRows() ? std::clamp(kGatheredElements / depth, kMinRows, kMaxRows) : kMaxRows;
  bool isShort = depth <= kShallowDepth ||
                 (writer.rowCount.constant() && writer.rowCount.estimate() <= height);
  Blocking rows = Blocking::cut(kernel.outside, writer.rowCount, mostRows, height);
  writer.prepare(rows, isShort ? kWideColumns : kNarrowColumns, /*holdAllPanels=*/false);

  // Which loop each axis of the grid is. The groups of a convolution share the cache lines of each
  // pixel, so they take turns on a block of rows. Panels that are gathered serve every such block.
  enum { Batch, Rows, Panels };
  std::array order{Batch, Rows, Panels};
  if (writer.gathersRows() && writer.product.isPacked())
    order = {Rows, Batch, Panels};
  else if (!writer.gathersRows() && !writer.product.isPacked())
    order = {Batch, Panels, Rows};
  Shape counts{writer.batches, rows.count, writer.panelBlockCount()};
  Shape grid{counts[order[0]], counts[order[1]], counts[order[2]]};
  forEachItem(kernel, grid, [&](ArrayRef<Size> place) {
    Shape block(order.size());
    for (auto [loop, index] : llvm::zip_equal(order, place))
      block[loop] = index;
    writer.write(block[Batch], block[Rows], block[Panels]);
  });
  return nn::product(grid);
}

Size writeAttention(Kernel &kernel, const RowGroup &group, const OpSet &inlined) {
  ArrayRef<const Stage *> stages = group.stages;
  ProductWriter scores(kernel, *stages.front(), inlined), mix(kernel, *stages.back(), inlined);
  Size mostRows =
      Size::min(Size::max(Size(kScoreElements).floorDiv(scores.columns), kMinQueries), kMaxRows);
  Blocking rows =
      Blocking::cut(kernel.outside, scores.rowCount, mostRows, scores.product.tile.rows);
  for (ProductWriter *writer : {&scores, &mix})
    writer->prepare(rows, kWideColumns, /*holdAllPanels=*/true);

  Shape grid{scores.batches, rows.count};
  forEachItem(kernel, grid, [&](ArrayRef<Size> place) {
    const Size &batch = place[0], &rowBlock = place[1];
    Size first = batch * scores.rowCount + rowBlock * rows.length;
    kernel.addLocalRow(stages.front()->root->getResult(0), first * scores.columns,
                       rows.length * scores.columns);
    kernel.addLocalRow(stages.drop_back().back()->root->getResult(0), first * mix.depth,
                       rows.length * mix.depth);
    auto multiply = [&](ProductWriter &writer) {
      buildLoop(kernel.builder, 0, writer.panelBlockCount(),
                [&](const Size &panelBlock) { writer.write(batch, rowBlock, panelBlock); });
    };
    multiply(scores);
    buildLoop(kernel.builder, first, first + rows.lengthOf(rowBlock), [&](const Size &row) {
      writeRow(kernel, stages.drop_front().drop_back(), inlined, group.rows, row);
    });
    multiply(mix);
  });
  return nn::product(grid);
}

} // namespace stickle::cpu
