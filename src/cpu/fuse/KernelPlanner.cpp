#include "cpu/fuse/KernelPlanner.h"

#include <set>

namespace stickle::cpu {
namespace {

/// One row would leave a whole tensor to one thread.
constexpr int64_t kMaxLoneRowLength = 1 << 16;
/// Each group that joins is compared with all the others.
constexpr size_t kMaxRowGroups = 24;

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

/// The rows of the nearest reduction along rows that `last` depends on.
std::optional<Size> KernelPlanner::findRows(const FusedGroup &last) {
  constexpr size_t kMaxVisited = 8;
  SetVector<const FusedGroup *> visited;
  visited.insert(&last);
  for (size_t next = 0; next < std::min(visited.size(), kMaxVisited); ++next) {
    const FusedGroup &group = *visited[next];
    if (group.anchor && accessesOf(group).prefersLanesInReduction())
      return nn::product(group.domain());
    visited.insert_range(producersOf(group, /*withSchedule=*/false));
  }
  return std::nullopt;
}

/// The users of `tensor` that are neither ops of `plan` nor views that only those read.
SmallVector<Operation *> KernelPlanner::usersOutside(Value tensor, const KernelPlan &plan) const {
  SmallVector<Operation *> outside;
  for (Operation *use : tensor.getUsers()) {
    Operation *user = tensor.getParentBlock()->findAncestorOpInBlock(*use);
    auto holdsUser = [&](const FusedGroup *group) {
      return llvm::is_contained(group->members, user);
    };
    auto insert = dyn_cast<tensor::InsertSliceOp>(user);
    bool isWithin =
        llvm::any_of(plan.groups, holdsUser)
            ? !insert || insert.getDest() != tensor
            : fusion.inlined.contains(user) && usersOutside(user->getResult(0), plan).empty();
    if (!isWithin)
      outside.push_back(user);
  }
  return outside;
}

/// Whether each row of the readers reads only its own row of the producer's result.
bool KernelPlanner::isReadByRows(const FusedGroup &producer, ArrayRef<const FusedGroup *> readers,
                                 const Size &rows) {
  Shape domain = producer.domain();
  std::optional<unsigned> axes = countRowAxes(domain, rows);
  if (!axes || !producer.writesOneWholeTensor())
    return false;
  Size rowLength = nn::product(ArrayRef(domain).drop_front(*axes));
  return llvm::all_of(readers, [&](const FusedGroup *reader) {
    std::optional<unsigned> own = countRowAxes(reader->domain(), rows);
    return own && accessesOf(*reader).readsOwnRow(producer.root->getResult(0), *own, rowLength);
  });
}

bool KernelPlanner::canJoinByRows(const FusedGroup &producer, const KernelPlan &plan) {
  return isReadByRows(producer, plan.groups, plan.rows) &&
         usersOutside(producer.root->getResult(0), plan).empty();
}

bool KernelPlanner::canEndWith(const KernelPlan &plan, const FusedGroup &last) {
  auto isInTime = [&](Operation *user) {
    return last.root->isBeforeInBlock(user) ||
           (user != last.anchor && llvm::is_contained(last.members, user));
  };
  return llvm::all_of(plan.exported, [&](const FusedGroup *group) {
    return isReadByRows(*group, &last, plan.rows) &&
           llvm::all_of(usersOutside(group->root->getResult(0), plan), isInTime);
  });
}

/// `plan` is being built from its last group back.
bool KernelPlanner::tryToJoin(const FusedGroup &producer, KernelPlan &plan) {
  if (!isReadByRows(producer, plan.groups, plan.rows))
    return false;
  Operation *end = plan.groups.front()->root;
  SmallVector<Operation *> others = usersOutside(producer.root->getResult(0), plan);
  if (!llvm::all_of(others, [&](Operation *user) { return end->isBeforeInBlock(user); }))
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
