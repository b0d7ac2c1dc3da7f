// How direct products are cut into work items, alone and in chains that run a line at a time.
#include "cpu/Schedules.h"

#include "cpu/Blocking.h"
#include "cpu/DirectWriter.h"
#include "cpu/Lines.h"
#include "cpu/Memory.h"

#include <deque>

namespace stickle::cpu {
namespace {

/// Enough work to hide an item's set-up, and little enough to share between threads.
constexpr int64_t kProductsPerItem = 64 << 10;

class ChainWriter {
public:
  ChainWriter(Kernel &kernel, ArrayRef<const Stage *> stages, const OpSet &inlined)
      : builder(kernel.builder) {
    for (const Stage *stage : stages) {
      writers.emplace_back(kernel, *stage, inlined, *matchByLines(*stage));
      if (stage == stages.front())
        continue;
      links.push_back({*LineWindow::match(*stage, inlined), kernel.allocateClearedIndex()});
      kernel.addLocalLines(links.back().window.image, links.back().window.lines);
    }
  }

  /// Writes one line of a stage, after the lines of earlier stages that it needs.
  void write(size_t stage, const Size &image, const Size &line) {
    if (stage > 0)
      provideWindow(stage, image, line);
    writers[stage].write({image, line}, 0, writers[stage].rowCount);
  }

private:
  struct Link {
    LineWindow window;
    /// Which line would follow the one that this thread wrote last.
    Value expected;
  };

  void provideWindow(size_t stage, const Size &image, const Size &line) {
    const auto &[window, expected] = links[stage - 1];
    const DirectProduct &product = writers[stage].product;
    // A gap between images, and before the first, so that a top line never seems to follow.
    Size number = image * (product.loopSizes[product.outer[1]] + 1) + line + 1;
    Value previous = load(builder, expected, builder.getIndexType());
    Value follows =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, previous, number.build(builder));
    store(builder, (number + 1).build(builder), expected);

    Values choices{Size(std::max<int64_t>(window.lines - window.stride, 0)).build(builder),
                   Size(0).build(builder)};
    Size held = Size::symbol(arith::SelectOp::create(builder, follows, choices[0], choices[1]));
    Size top = line * window.stride - window.padding;
    buildLoop(builder, Size::max(top + held, 0),
              Size::min(top + window.lines, nn::sizeOf(window.image, 1)),
              [&](const Size &needed) { write(stage - 1, image, needed); });
  }

  ImplicitLocOpBuilder &builder;
  std::deque<DirectWriter> writers;
  SmallVector<Link, 3> links;
};

} // namespace

Size writeDirectProduct(Kernel &kernel, const Stage &stage, const OpSet &inlined) {
  DirectWriter writer(kernel, stage, inlined, std::get<DirectProduct>(stage.schedule));
  const DirectProduct &product = writer.product;
  Size perRow = product.countOf(product.groups) * product.loopSizes[product.column] *
                product.countOf(product.depth);
  int64_t mostRows = kProductsPerItem / std::max<int64_t>(perRow.estimate(), 1) + 1;
  Blocking rows = Blocking::cut(kernel.outside, writer.rowCount,
                                llvm::alignTo(mostRows, writer.height), writer.height);
  Shape grid = product.sizesOf(product.outer);
  grid.push_back(rows.count);
  forEachItem(kernel, grid, [&](ArrayRef<Size> place) {
    Size first = materialize(kernel.builder, place.back() * rows.length);
    writer.write(place.drop_back(), first,
                 materialize(kernel.builder, rows.lengthOf(place.back())));
  });
  return nn::product(grid);
}

Size writeLines(Kernel &kernel, const RowGroup &group, const OpSet &inlined) {
  ChainWriter writer(kernel, group.stages, inlined);
  Shape grid = group.stages.back()->domain();
  grid.truncate(2);
  forEachItem(kernel, grid, [&](ArrayRef<Size> place) {
    writer.write(group.stages.size() - 1, place[0], place[1]);
  });
  return nn::product(grid);
}

} // namespace stickle::cpu
