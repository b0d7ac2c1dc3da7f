// A softmax or a normalization is a chain of stages: reduce each row, map it, reduce again, map
// again. Run a row at a time, the chain stays in the nearest cache and needs one launch.
#include "cpu/Fusion.h"

#include "cpu/Lines.h"
#include "dialect/nn/Ops.h"

#include <set>

namespace stickle::cpu {
namespace {

class RowGrouper {
public:
  RowGrouper(const FusionPlan &plan, KernelLibrary &library) : plan(plan), library(library) {
    for (const Stage &stage : plan.stages)
      stageOf[stage.root] = &stage;
  }

  SmallVector<RowGroup, 0> run() {
    for (const Stage &stage : llvm::reverse(plan.stages)) {
      if (!stageOf.erase(stage.root))
        continue;
      if (!stage.usesTile())
        groups.push_back(groupEndingIn(stage));
      else if (stage.is<DirectProduct>())
        groups.push_back(linesEndingIn(stage));
      else if (!groupAttentionEndingIn(stage))
        groups.push_back({{&stage}});
    }
    llvm::sort(groups, [](const RowGroup &a, const RowGroup &b) {
      return a.stages.back()->root->isBeforeInBlock(b.stages.back()->root);
    });
    return std::move(groups);
  }

private:
  const Survey &surveyOf(const Stage &stage) {
    std::unique_ptr<Survey> &survey = surveys[&stage];
    if (!survey)
      survey = std::make_unique<Survey>(stage, plan.inlined, library);
    return *survey;
  }

  /// The stages not yet in a group whose results `stage` reads: those with a tile, or the others.
  SmallVector<const Stage *> producersOf(const Stage &stage, bool withTile = false) {
    SmallVector<const Stage *> producers;
    for (Value tensor : surveyOf(stage).tensorsRead())
      if (const Stage *producer = stageOf.lookup(tensor.getDefiningOp());
          producer && producer->usesTile() == withTile)
        producers.push_back(producer);
    return producers;
  }

  /// The rows of the nearest reduction along rows that `last` depends on.
  std::optional<Size> findRows(const Stage &last) {
    constexpr size_t kMaxVisited = 8;
    SetVector<const Stage *> visited;
    visited.insert(&last);
    for (size_t next = 0; next < std::min(visited.size(), kMaxVisited); ++next) {
      const Stage &stage = *visited[next];
      if (stage.heavy && surveyOf(stage).prefersLanesInReduction())
        return nn::product(stage.domain());
      visited.insert_range(producersOf(stage));
    }
    return std::nullopt;
  }

  /// Whether every use of `tensor` is in the ops of `group` or in views that only they read.
  bool staysWithin(Value tensor, const OpSet &group) const {
    return llvm::all_of(tensor.getUsers(), [&](Operation *use) {
      Operation *user = tensor.getParentBlock()->findAncestorOpInBlock(*use);
      if (auto insert = dyn_cast<tensor::InsertSliceOp>(user); insert && insert.getDest() == tensor)
        return false;
      return group.contains(user) ||
             (plan.inlined.contains(user) && staysWithin(user->getResult(0), group));
    });
  }

  bool canJoin(const Stage &producer, const RowGroup &group, const OpSet &groupOps) {
    Shape domain = producer.domain();
    std::optional<unsigned> axes = countRowAxes(domain, group.rows);
    if (!axes || isa<tensor::InsertSliceOp>(producer.root) || producer.root->getNumResults() != 1)
      return false;
    Value result = producer.root->getResult(0);
    Size rowLength = nn::product(ArrayRef(domain).drop_front(*axes));
    return staysWithin(result, groupOps) && llvm::all_of(group.stages, [&](const Stage *reader) {
             return surveyOf(*reader).readsOwnRow(
                 result, *countRowAxes(reader->domain(), group.rows), rowLength);
           });
  }

  RowGroup groupEndingIn(const Stage &last) {
    // One row would leave a whole tensor to one thread.
    std::optional<Size> rows = findRows(last);
    RowGroup group{{&last}, rows.value_or(1)};
    if (!rows || !countRowAxes(last.domain(), *rows) ||
        (*rows == 1 && nn::product(last.domain()).estimate() > kMaxLoneRowLength))
      return group;

    // The latest producer comes first, so that all of a candidate's readers have had their turn.
    auto isLater = [](const Stage *a, const Stage *b) { return b->root->isBeforeInBlock(a->root); };
    std::set<const Stage *, decltype(isLater)> candidates;
    OpSet groupOps;
    for (const Stage *joined = &last; joined;) {
      groupOps.insert_range(joined->members);
      for (const Stage *producer : producersOf(*joined))
        candidates.insert(producer);
      joined = nullptr;
      while (!joined && !candidates.empty() && group.stages.size() < kMaxRowStages) {
        const Stage *candidate = candidates.extract(candidates.begin()).value();
        if (canJoin(*candidate, group, groupOps))
          joined = candidate;
      }
      if (joined) {
        group.stages.push_back(joined);
        stageOf.erase(joined->root);
      }
    }
    std::ranges::reverse(group.stages);
    return group;
  }

  /// The chain of direct products before `last` whose images are too large for the cache.
  RowGroup linesEndingIn(const Stage &last) {
    constexpr size_t kMaxStages = 4;
    constexpr int64_t kMinElements = 48 << 10;
    RowGroup group{{&last}};
    while (group.stages.size() < kMaxStages) {
      std::optional<LineWindow> window = LineWindow::match(*group.stages.front(), plan.inlined);
      const Stage *producer = window ? stageOf.lookup(window->image.getDefiningOp()) : nullptr;
      if (!producer || !matchByLines(*producer) || isa<tensor::InsertSliceOp>(producer->root) ||
          producer->root->getNumResults() != 1 ||
          nn::product(ArrayRef<Size>(producer->domain()).drop_front()).estimate() < kMinElements)
        break;
      group.stages.insert(group.stages.begin(), producer);
      stageOf.erase(producer->root);
    }
    return group;
  }

  /// The product of a stage, if both its operands arrive at run time.
  static const Contraction *productOfActivations(const Stage &stage) {
    const auto *product = std::get_if<Contraction>(&stage.schedule);
    return product && !product->isPacked() ? product : nullptr;
  }

  /// Whether `map` walks a whole tensor by batch, then by row, then through `last`.
  static bool isStackOfMatrices(const Contraction &product, Value tensor, AffineMap map,
                                ArrayRef<unsigned> last) {
    SmallVector<unsigned> expected = nn::dropUnitLoops(
        llvm::to_vector(llvm::concat<const unsigned>(product.batch, product.rows, last)),
        product.loopSizes);
    return !nn::hasWindow(map) && product.walkedBy(map) == expected &&
           nn::product(nn::shapeOf(tensor)) == product.countOf(expected);
  }

  /// Where `last` mixes values by weights that a chain of rows made from scores, those two products
  /// and the chain become one group, and the scores never leave the cache.
  bool groupAttentionEndingIn(const Stage &last) {
    const Contraction *mix = productOfActivations(last);
    if (!mix)
      return false;
    Value weights = mix->left.operand->get();
    if (!isStackOfMatrices(*mix, weights, mix->mapOf(mix->left), mix->depth))
      return false;
    while (weights.hasOneUse() && weights.getDefiningOp<nn::ReshapeOp>())
      weights = weights.getDefiningOp()->getOperand(0);
    const Stage *chainEnd = weights.hasOneUse() ? stageOf.lookup(weights.getDefiningOp()) : nullptr;
    if (!chainEnd || chainEnd->usesTile() || chainEnd->root->getNumResults() != 1 ||
        isa<tensor::InsertSliceOp>(chainEnd->root))
      return false;

    stageOf.erase(chainEnd->root);
    RowGroup &group = groups.emplace_back(groupEndingIn(*chainEnd));
    const Stage *first = findScores(group, *mix);
    if (!first)
      return false;
    stageOf.erase(first->root);
    group.stages.insert(group.stages.begin(), first);
    group.stages.push_back(&last);
    return true;
  }

  const Stage *findScores(const RowGroup &chain, const Contraction &mix) {
    if (chain.stages.size() == 1 || chain.rows != mix.countOf(mix.batch) * mix.countOf(mix.rows))
      return nullptr;
    OpSet chainOps;
    for (const Stage *stage : chain.stages)
      chainOps.insert_range(stage->members);
    for (const Stage *candidate : producersOf(*chain.stages.front(), /*withTile=*/true)) {
      const Contraction *scores = productOfActivations(*candidate);
      if (scores && scores->countOf(scores->batch) == mix.countOf(mix.batch) &&
          scores->countOf(scores->rows) == mix.countOf(mix.rows) &&
          isStackOfMatrices(*scores, scores->op->getResult(0), nn::resultMapOf(scores->op),
                            scores->column) &&
          canJoin(*candidate, chain, chainOps))
        return candidate;
    }
    return nullptr;
  }

  static constexpr int64_t kMaxLoneRowLength = 1 << 16;
  /// Each stage that joins is compared with all the others.
  static constexpr size_t kMaxRowStages = 24;

  const FusionPlan &plan;
  KernelLibrary &library;
  SmallVector<RowGroup, 0> groups;
  DenseMap<Operation *, const Stage *> stageOf;
  DenseMap<const Stage *, std::unique_ptr<Survey>> surveys;
};

} // namespace

SmallVector<RowGroup, 0> groupByRows(const FusionPlan &plan, KernelLibrary &library) {
  return RowGrouper(plan, library).run();
}

std::optional<unsigned> countRowAxes(ArrayRef<Size> shape, const Size &rows) {
  for (unsigned axes = 0; axes <= shape.size(); ++axes)
    if (nn::product(shape.take_front(axes)) == rows)
      return axes;
  return std::nullopt;
}

} // namespace stickle::cpu
