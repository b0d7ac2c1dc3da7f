// The schedule of a cpu.gemm. A work item is a block of rows and columns of one matrix product.
#include "cpu/schedule/Schedules.h"

#include "cpu/schedule/GemmWriter.h"

namespace stickle::cpu {
namespace {

Size writeBlocks(Kernel &kernel, const FusedGroup &group) {
  const Tuning &tuning = kernel.tuning();
  GemmWriter writer(kernel, group);
  int64_t depth = std::max<int64_t>(writer.depth.estimate(), 1), height = writer.tile.rows;
  int64_t maxRows = tuning.maxBlockRows;
  if (writer.gathersRows())
    maxRows = std::clamp(tuning.residentActivationBytes() / int64_t(sizeof(float)) / depth,
                         tuning.minBlockRows, maxRows);
  // Gathered panels stay for the next rows, so a shallow product's sums can be kept to the L1.
  if (!writer.gathersRows() && !writer.isPacked && depth <= tuning.shallowBlockDepth)
    maxRows = tuning.residentWeightBytes() / int64_t(sizeof(float)) / tuning.wideBlockColumns;
  bool isShort = depth <= tuning.shallowBlockDepth ||
                 (writer.rowCount.constant() && writer.rowCount.estimate() <= height);
  Blocking rows = Blocking::cut(kernel.outside, writer.rowCount, maxRows, height);
  writer.prepare(rows, isShort ? tuning.wideBlockColumns : tuning.narrowBlockColumns,
                 /*holdAllPanels=*/false);

  // Which loop each axis of the grid is. The groups of a convolution share the cache lines of each
  // pixel, so they take turns on a block of rows. Panels that are gathered serve every such block.
  enum { Batch, Rows, Panels };
  std::array order{Batch, Rows, Panels};
  if (writer.gathersRows() && writer.isPacked)
    order = {Rows, Batch, Panels};
  else if (!writer.gathersRows() && !writer.isPacked)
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

class GemmSchedule : public ContractionSchedule<GemmOp> {
public:
  using ContractionSchedule::ContractionSchedule;

  SmallVector<std::pair<Value, Access>> reads() override {
    auto all = ContractionSchedule::reads();
    if (op.getPackedFrom())
      all[1].second = Access::Buffer;
    // Integers are widened and centred as they are packed, which is cheaper than a copy.
    else if (Contraction product = op.getContraction();
             product.accumulator().isInteger() && !nn::hasWindow(product.right.map) &&
             product.walkedBy(product.right.map).back() == product.column)
      all[1].second = Access::Once;
    for (Value table : op->getOperands().drop_front(all.size()))
      all.emplace_back(table, Access::Buffer);
    return all;
  }
  KernelPlan plan(const FusedGroup &own, KernelPlanner &planner) override {
    return planChainedProducts(own, planner);
  }
  Size write(Kernel &kernel, const KernelPlan &plan) override {
    return plan.groups.size() == 1 ? writeBlocks(kernel, *plan.groups.front())
                                   : writeChainedProducts(kernel, plan);
  }
};

} // namespace

std::unique_ptr<Schedule> scheduleOf(GemmOp op) { return std::make_unique<GemmSchedule>(op); }

} // namespace stickle::cpu
