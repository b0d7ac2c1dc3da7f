// Attention that nn.attention cannot say, such as that in 16 bits, is a GEMM that makes scores, a
// chain of rows that turns them into weights, and a GEMM that mixes values by those. One kernel
// takes a block of queries through all three, so that the scores never leave the cache.
#include "cpu/schedule/Schedules.h"

#include "cpu/schedule/GemmWriter.h"

namespace stickle::cpu {
namespace {

/// The GEMM of a group, if both its operands arrive at run time.
std::optional<Contraction> productOfActivations(const FusedGroup &group) {
  auto gemm = dyn_cast<GemmOp>(group.anchor);
  return gemm && !gemm.getPackedFrom() ? std::optional(gemm.getContraction()) : std::nullopt;
}

/// Whether `map` walks a whole tensor by batch, then by row, then through `last`.
bool isStackOfMatrices(const Contraction &product, Value tensor, AffineMap map,
                       ArrayRef<unsigned> last) {
  SmallVector<unsigned> expected = nn::dropUnitLoops(
      llvm::to_vector(llvm::concat<const unsigned>(product.batch, product.rows, last)),
      product.loopSizes);
  return !nn::hasWindow(map) && product.walkedBy(map) == expected &&
         nn::product(nn::shapeOf(tensor)) == product.countOf(expected);
}

/// The axes of the result that the batch and then the rows run along.
SmallVector<unsigned> rowAxesOf(const Contraction &product) {
  AffineMap map = product.resultMap;
  SmallVector<unsigned> axes;
  for (unsigned loop : llvm::concat<const unsigned>(product.batch, product.rows))
    axes.push_back(*map.getResultPosition(getAffineDimExpr(loop, map.getContext())));
  return axes;
}

const FusedGroup *findScores(const KernelPlan &chain, const Contraction &mix,
                             KernelPlanner &planner) {
  if (chain.rows != mix.countOf(mix.batch) * mix.countOf(mix.rows))
    return nullptr;
  for (const FusedGroup *group : chain.groups) {
    for (const FusedGroup *candidate : planner.producersOf(*group, /*withSchedule=*/true)) {
      std::optional<Contraction> scores = productOfActivations(*candidate);
      if (scores && scores->countOf(scores->batch) == mix.countOf(mix.batch) &&
          scores->countOf(scores->rows) == mix.countOf(mix.rows) &&
          isStackOfMatrices(*scores, scores->init, scores->resultMap, scores->column) &&
          planner.canJoinByRows(*candidate, chain))
        return candidate;
    }
  }
  return nullptr;
}

} // namespace

KernelPlan planChainedProducts(const FusedGroup &mix, KernelPlanner &planner) {
  KernelPlan alone{{&mix}};
  std::optional<Contraction> product = productOfActivations(mix);
  if (!product)
    return alone;
  auto missed = [&](StringRef why) {
    emitRemark(mix.anchor->getLoc()) << "missed attention: " << why;
    return alone;
  };
  Value weights = product->left.tensor;
  if (!isStackOfMatrices(*product, weights, product->left.map, product->depth))
    return missed("the left operand is not read whole, row by row");
  while (weights.hasOneUse() && weights.getDefiningOp<nn::ReshapeOp>())
    weights = weights.getDefiningOp()->getOperand(0);
  const FusedGroup *chainEnd = weights.hasOneUse() ? planner.soleProducerOf(weights) : nullptr;
  if (!chainEnd || chainEnd->schedule)
    return missed("the left operand is no softmax that only this product reads");

  KernelPlan chain = planner.planRowsEndingIn(*chainEnd);
  const FusedGroup *scores =
      chain.groups.size() > 1 && planner.canEndWith(chain, mix, rowAxesOf(*product))
          ? findScores(chain, *product, planner)
          : nullptr;
  if (!scores) {
    planner.add(chain);
    return missed("the left operand is no softmax along the rows of a product of two activations "
                  "that nothing else reads");
  }
  emitRemark(mix.anchor->getLoc()) << "uses attention, in one kernel with the scores";
  planner.claim(*scores);
  chain.groups.insert(chain.groups.begin(), scores);
  chain.groups.push_back(&mix);
  return chain;
}

Size writeChainedProducts(Kernel &kernel, const KernelPlan &plan) {
  ArrayRef<const FusedGroup *> groups = plan.groups;
  GemmWriter scores(kernel, *groups.front()), mix(kernel, *groups.back());
  const Tuning &tuning = kernel.tuning();
  // A block's scores are kept before and after the softmax, and together get a quarter of the L2.
  Size scoreCount = tuning.l2Bytes / 8 / int64_t(sizeof(float));
  Size maxRows = Size::min(Size::max(scoreCount.floorDiv(scores.columns), tuning.minAttentionRows),
                           tuning.maxBlockRows);
  Blocking rows = Blocking::cut(kernel.outside, scores.rowCount, maxRows, scores.tile.rows);
  for (GemmWriter *writer : {&scores, &mix})
    writer->prepare(rows, tuning.wideBlockColumns, /*holdAllPanels=*/true);

  Shape grid{scores.batches, rows.count};
  forEachItem(kernel, grid, [&](ArrayRef<Size> place) {
    const Size &batch = place[0], &rowBlock = place[1];
    Size first = batch * scores.rowCount + rowBlock * rows.length;
    kernel.addLocalRow(groups.front()->root->getResult(0), first * scores.columns,
                       rows.length * scores.columns);
    kernel.addLocalRow(groups.drop_back().back()->root->getResult(0), first * mix.depth,
                       rows.length * mix.depth);
    auto multiply = [&](GemmWriter &writer) {
      buildLoop(kernel.builder, 0, writer.panelBlockCount(),
                [&](const Size &panelBlock) { writer.write(batch, rowBlock, panelBlock); });
    };
    multiply(scores);
    buildLoop(kernel.builder, first, first + rows.lengthOf(rowBlock), [&](const Size &row) {
      writeRow(kernel, groups.drop_front().drop_back(), plan.rows, row);
    });
    multiply(mix);
  });
  return nn::product(grid);
}

} // namespace stickle::cpu
