// Line buffering runs a chain of cpu.direct ops over images a line at a time. Each op but the last
// keeps only the few lines that the next one's window covers, and those stay in the cache.
#include "cpu/schedule/Schedules.h"

#include "cpu/codegen/Blocking.h"
#include "cpu/codegen/Memory.h"
#include "cpu/schedule/DirectWriter.h"

#include "mlir/Analysis/FlatLinearValueConstraints.h"

namespace stickle::cpu {
namespace {

/// The group's contraction with a line of an [image, line, pixel, channel] result as its rows, if
/// it has that form.
std::optional<Contraction> matchByLines(const FusedGroup &group) {
  auto op = dyn_cast_if_present<DirectOp>(group.anchor);
  if (!op)
    return std::nullopt;
  Contraction product = op.getContraction();
  SmallVector<unsigned> loops = nn::loopsOf(product.resultMap);
  if (loops.size() != 4 || group.domain() != product.sizesOf(loops) ||
      product.rows.back() != loops[2] || product.column != loops[3])
    return std::nullopt;
  product.batch = {loops[0], loops[1]};
  product.rows = {loops[2]};
  return product;
}

/// Line `i` of a group reads `lines` lines of `image`, from line `i * stride - padding` on.
struct LineWindow {
  /// Nothing else reads it.
  Value image;
  int64_t lines, stride;
  Size padding;
};

std::optional<LineWindow> matchWindow(const FusedGroup &group, const OpSet &inlined) {
  std::optional<Contraction> product = matchByLines(group);
  if (!product)
    return std::nullopt;
  AffineMap map = product->left.map;
  auto [imageLoop, lineLoop] = std::pair(product->batch[0], product->batch[1]);
  if (map.getNumResults() != 4 || map.getResult(0) != getAffineDimExpr(imageLoop, map.getContext()))
    return std::nullopt;

  // The window's extent is how far the other loops can move the line.
  LineWindow window{.image = product->left.tensor, .lines = 1, .stride = 0};
  SmallVector<int64_t> steps;
  if (failed(getFlattenedAffineExpr(map.getResult(1), map.getNumDims(), 0, &steps)) ||
      steps.size() != map.getNumDims() + 1 || steps.pop_back_val() != 0)
    return std::nullopt;
  std::swap(window.stride, steps[lineLoop]);
  for (auto [step, size] : llvm::zip_equal(steps, product->loopSizes)) {
    if (step < 0 || (step > 0 && !size.constant()))
      return std::nullopt;
    window.lines += step * (size.estimate() - 1);
  }

  auto pad = window.image.getDefiningOp<tensor::PadOp>();
  if (pad && inlined.contains(pad) && pad->hasOneUse() && isZeroInteger(pad.getMixedLowPad()[0]) &&
      isZeroInteger(pad.getMixedHighPad()[0])) {
    window.image = pad.getSource();
    window.padding = Size::of(pad.getMixedLowPad()[1]);
  }
  if (!window.image.hasOneUse() || window.stride < 1 || window.lines < 1)
    return std::nullopt;
  return window;
}

class ChainWriter {
public:
  ChainWriter(Kernel &kernel, ArrayRef<const FusedGroup *> groups) : builder(kernel.builder) {
    for (const FusedGroup *group : groups) {
      writers.emplace_back(kernel, *group, *matchByLines(*group));
      if (group == groups.front())
        continue;
      links.push_back({*matchWindow(*group, kernel.inlined), kernel.allocateClearedIndex()});
      kernel.addLocalLines(links.back().window.image, links.back().window.lines);
    }
  }

  /// Writes one line of a group, after the lines of earlier groups that it needs.
  void write(size_t group, const Size &image, const Size &line) {
    if (group > 0)
      provideWindow(group, image, line);
    writers[group].write({image, line}, 0, writers[group].rowCount);
  }

private:
  struct Link {
    LineWindow window;
    /// Which line would follow the one that this thread wrote last.
    Value expected;
  };

  void provideWindow(size_t group, const Size &image, const Size &line) {
    const auto &[window, expected] = links[group - 1];
    const Contraction &product = writers[group].product;
    // A gap between images, and before the first, so that a top line never seems to follow.
    Size number = image * (product.loopSizes[product.batch[1]] + 1) + line + 1;
    Expr previous(builder, load(builder, expected, builder.getIndexType()));
    Expr follows = previous == exprOf(builder, number);
    store(builder, (number + 1).build(builder), expected);

    Size held = Size::symbol(
        select(follows, previous.like(std::max<int64_t>(window.lines - window.stride, 0)), 0));
    Size top = line * window.stride - window.padding;
    buildLoop(builder, Size::max(top + held, 0),
              Size::min(top + window.lines, nn::sizeOf(window.image, 1)),
              [&](const Size &needed) { write(group - 1, image, needed); });
  }

  ImplicitLocOpBuilder &builder;
  std::deque<DirectWriter> writers;
  SmallVector<Link, 3> links;
};

} // namespace

KernelPlan planLines(const FusedGroup &last, KernelPlanner &planner) {
  constexpr size_t kMaxGroups = 4;
  int64_t cachedElements =
      planner.library.target.tuning.residentActivationBytes() / int64_t(sizeof(float));
  KernelPlan plan{{&last}};
  while (plan.groups.size() < kMaxGroups) {
    std::optional<LineWindow> window = matchWindow(*plan.groups.front(), planner.fusion.inlined);
    const FusedGroup *producer = window ? planner.soleProducerOf(window->image) : nullptr;
    if (!producer || !matchByLines(*producer) ||
        nn::product(ArrayRef<Size>(producer->domain()).drop_front()).estimate() < cachedElements)
      break;
    emitRemark(producer->anchor->getLoc()) << "uses line buffering, in one kernel with its reader";
    plan.groups.insert(plan.groups.begin(), producer);
    planner.claim(*producer);
  }
  return plan;
}

Size writeLines(Kernel &kernel, const KernelPlan &plan) {
  ChainWriter writer(kernel, plan.groups);
  Shape grid = plan.groups.back()->domain();
  grid.truncate(2);
  forEachItem(kernel, grid, [&](ArrayRef<Size> place) {
    writer.write(plan.groups.size() - 1, place[0], place[1]);
  });
  return nn::product(grid);
}

} // namespace stickle::cpu
