// The schedule of a cpu.direct. A work item is a block of rows, with all their columns.
#include "cpu/schedule/Schedules.h"

#include "cpu/codegen/Blocking.h"
#include "cpu/schedule/DirectWriter.h"

namespace stickle::cpu {
namespace {

class DirectSchedule : public ContractionSchedule<DirectOp> {
public:
  using ContractionSchedule::ContractionSchedule;

  SmallVector<std::pair<Value, Access>> reads() override {
    auto all = ContractionSchedule::reads();
    if (all[0].second == Access::Windowed && !op.getContraction().left.uses(op.getColumn()))
      all[0].second = Access::ScalarWindowed;
    return all;
  }
  KernelPlan plan(const FusedGroup &own, KernelPlanner &planner) override {
    return planLines(own, planner);
  }

  Size write(Kernel &kernel, const KernelPlan &plan) override {
    if (plan.groups.size() > 1)
      return writeLines(kernel, plan);
    DirectWriter writer(kernel, *plan.groups.front(), op.getContraction());
    const Contraction &product = writer.product;
    Size perRow =
        product.countOf(product.groups) * product.columns() * product.countOf(product.depth);
    int64_t maxRows = kernel.tuning().productsPerItem / std::max<int64_t>(perRow.estimate(), 1) + 1;
    Blocking rows = Blocking::cut(kernel.outside, writer.rowCount,
                                  llvm::alignTo(maxRows, writer.height), writer.height);
    Shape grid = product.sizesOf(product.batch);
    grid.push_back(rows.count);
    forEachItem(kernel, grid, [&](ArrayRef<Size> place) {
      Size first = materialize(kernel.builder, place.back() * rows.length);
      writer.write(place.drop_back(), first,
                   materialize(kernel.builder, rows.lengthOf(place.back())));
    });
    return nn::product(grid);
  }
};

} // namespace

std::unique_ptr<Schedule> scheduleOf(DirectOp op) { return std::make_unique<DirectSchedule>(op); }

} // namespace stickle::cpu
