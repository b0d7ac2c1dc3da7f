#include "cpu/fuse/KernelPlanner.h"

#include "ir/Generics.h"

#include <set>

namespace stickle::cpu {
namespace {

/// One row would leave a whole tensor to one thread.
constexpr int64_t kMaxLoneRowLength = 1 << 16;
/// Each group that joins is compared with all the others.
constexpr size_t kMaxRowGroups = 24;

Size rowLengthOf(const FusedGroup &group, const Size &rows) {
  Shape domain = group.domain();
  return nn::product(ArrayRef(domain).drop_front(*countRowAxes(domain, rows)));
}

/// The channels of a pool that has them outermost, if they are sure to be enough for the threads.
std::optional<Size> countPlanes(const FusedGroup &group) {
  constexpr int64_t kMinPlanes = 16;
  auto op = dyn_cast_if_present<linalg::GenericOp>(group.anchor);
  if (!op || op.getNumDpsInputs() == 0 || !nn::hasWindow(op.getIndexingMapsArray().front()))
    return std::nullopt;
  Size planes = 1;
  for (auto [index, own, size] :
       llvm::zip(op.getIndexingMapsArray().front().getResults(), nn::resultMapOf(op).getResults(),
                 nn::shapeOf(op.getResult(0)))) {
    if (index != own)
      break;
    planes *= size;
  }
  return planes.estimate(1) >= kMinPlanes ? std::optional(planes) : std::nullopt;
}

bool areAllAfter(ArrayRef<Operation *> ops, Operation *position) {
  return llvm::all_of(ops, [&](Operation *op) { return position->isBeforeInBlock(op); });
}

} // namespace

KernelPlanner::KernelPlanner(const Fusion &fusion, KernelLibrary &library)
    : fusion(fusion), library(library) {
  for (const FusedGroup &group : fusion.groups)
    unclaimed[group.root] = &group;
}

SmallVector<KernelPlan, 0> KernelPlanner::run() {
  for (const FusedGroup &group : llvm::reverse(fusion.groups))
    if (unclaimed.erase(group.root))
      add(group.schedule ? group.schedule->plan(group, *this) : planRowsEndingIn(group));
  llvm::sort(plans, [](const KernelPlan &a, const KernelPlan &b) {
    return a.groups.back()->root->isBeforeInBlock(b.groups.back()->root);
  });
  return std::move(plans);
}

const AccessAnalysis &KernelPlanner::accessesOf(const FusedGroup &group) {
  std::unique_ptr<AccessAnalysis> &accesses = analyses[&group];
  if (!accesses)
    accesses = std::make_unique<AccessAnalysis>(group, fusion.inlined, library);
  return *accesses;
}

const FusedGroup *KernelPlanner::soleProducerOf(Value tensor) const {
  const FusedGroup *group = unclaimed.lookup(tensor.getDefiningOp());
  return group && group->writesOneWholeTensor() ? group : nullptr;
}

SmallVector<const FusedGroup *> KernelPlanner::producersOf(const FusedGroup &group,
                                                           bool withSchedule) {
  SmallVector<const FusedGroup *> producers;
  for (Value tensor : accessesOf(group).tensorsRead())
    if (const FusedGroup *producer = unclaimed.lookup(tensor.getDefiningOp());
        producer && bool(producer->schedule) == withSchedule)
      producers.push_back(producer);
  return producers;
}

/// The rows of the nearest reduction along rows that `last` depends on, or the planes of a pool.
std::optional<Size> KernelPlanner::findRows(const FusedGroup &last) {
  constexpr size_t kMaxVisited = 8;
  SetVector<const FusedGroup *> visited;
  visited.insert(&last);
  for (size_t next = 0; next < std::min(visited.size(), kMaxVisited); ++next) {
    const FusedGroup &group = *visited[next];
    if (group.anchor && accessesOf(group).prefersLanesInReduction())
      return nn::product(group.domain());
    if (std::optional<Size> planes = countPlanes(group))
      return planes;
    visited.insert_range(producersOf(group, /*withSchedule=*/false));
  }
  return std::nullopt;
}

/// The ops outside `plan` that read `tensor`, themselves or through ops that are inlined in them.
SmallVector<Operation *> KernelPlanner::usersOutside(Value tensor, const KernelPlan &plan) const {
  SmallVector<Operation *> outside;
  SetVector<Value> reached;
  reached.insert(tensor);
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    for (Operation *use : value.getUsers()) {
      Operation *user = tensor.getParentBlock()->findAncestorOpInBlock(*use);
      auto holdsUser = [&](const FusedGroup *group) {
        return llvm::is_contained(group->members, user);
      };
      auto insert = dyn_cast<tensor::InsertSliceOp>(user);
      if (llvm::any_of(plan.groups, holdsUser) && !(insert && insert.getDest() == value))
        continue;
      if (fusion.inlined.contains(user))
        reached.insert(user->getResult(0));
      else
        outside.push_back(user);
    }
  }
  return outside;
}

/// Whether each row of the plan's groups reads only its own row of the producer's result.
bool KernelPlanner::isReadByRows(const FusedGroup &producer, const KernelPlan &plan) {
  if (!countRowAxes(producer.domain(), plan.rows) || !producer.writesOneWholeTensor())
    return false;
  return llvm::all_of(plan.groups, [&](const FusedGroup *reader) {
    auto rowAxes = llvm::to_vector(llvm::seq(*countRowAxes(reader->domain(), plan.rows)));
    return accessesOf(*reader).readsOwnRow(producer.root->getResult(0), rowAxes,
                                           rowLengthOf(producer, plan.rows));
  });
}

bool KernelPlanner::canJoinByRows(const FusedGroup &producer, const KernelPlan &plan) {
  return isReadByRows(producer, plan) && usersOutside(producer.root->getResult(0), plan).empty();
}

bool KernelPlanner::canEndWith(KernelPlan plan, const FusedGroup &last,
                               ArrayRef<unsigned> rowAxes) {
  // A schedule reads its operands whole, and not by rows.
  SmallVector<Operation *> sources;
  for (Value operand : last.anchor->getOperands()) {
    while (fusion.inlined.contains(operand.getDefiningOp()))
      operand = operand.getDefiningOp()->getOperand(0);
    sources.push_back(operand.getDefiningOp());
  }
  plan.groups.push_back(&last);
  return llvm::all_of(plan.exported, [&](const FusedGroup *group) {
    Value result = group->root->getResult(0);
    return !llvm::is_contained(sources, group->root) &&
           accessesOf(last).readsOwnRow(result, rowAxes, rowLengthOf(*group, plan.rows)) &&
           areAllAfter(usersOutside(result, plan), last.root);
  });
}

/// `plan` is being built from its last group back.
bool KernelPlanner::tryToJoin(const FusedGroup &producer, KernelPlan &plan) {
  if (!isReadByRows(producer, plan))
    return false;
  SmallVector<Operation *> others = usersOutside(producer.root->getResult(0), plan);
  if (!areAllAfter(others, plan.groups.front()->root))
    return false;
  if (!others.empty())
    plan.exported.push_back(&producer);
  plan.groups.push_back(&producer);
  claim(producer);
  return true;
}

KernelPlan KernelPlanner::planRowsEndingIn(const FusedGroup &last) {
  claim(last);
  std::optional<Size> rows = findRows(last);
  KernelPlan plan{{&last}, rows.value_or(1)};
  if (!rows || !countRowAxes(last.domain(), *rows) ||
      (*rows == 1 && nn::product(last.domain()).estimate() > kMaxLoneRowLength))
    return plan;

  // The latest producer comes first, so that all of a candidate's readers have had their turn.
  auto isLater = [](const FusedGroup *a, const FusedGroup *b) {
    return b->root->isBeforeInBlock(a->root);
  };
  std::set<const FusedGroup *, decltype(isLater)> candidates;
  for (const FusedGroup *joined = &last; joined;) {
    for (const FusedGroup *producer : producersOf(*joined, /*withSchedule=*/false))
      candidates.insert(producer);
    joined = nullptr;
    while (!joined && !candidates.empty() && plan.groups.size() < kMaxRowGroups) {
      const FusedGroup *candidate = candidates.extract(candidates.begin()).value();
      if (tryToJoin(*candidate, plan))
        joined = candidate;
    }
  }
  std::ranges::reverse(plan.groups);
  return plan;
}

std::optional<unsigned> countRowAxes(ArrayRef<Size> shape, const Size &rows) {
  for (unsigned axes = 0; axes <= shape.size(); ++axes)
    if (nn::product(shape.take_front(axes)) == rows)
      return axes;
  return std::nullopt;
}

} // namespace stickle::cpu
