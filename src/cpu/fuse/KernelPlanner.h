// Decides which fused groups share a kernel. A softmax or a normalization is a chain of groups:
// reduce each row, map it, reduce again, map again. Run a row at a time, the chain stays in the
// nearest cache and needs one launch.
#pragma once

#include "cpu/fuse/AccessAnalysis.h"
#include "cpu/fuse/Fusion.h"

namespace stickle::cpu {

/// Works from the last group to the first. Each that no later plan has claimed ends a new one.
class KernelPlanner {
public:
  KernelPlanner(const Fusion &fusion, KernelLibrary &library);
  /// In the order in which the kernels run.
  SmallVector<KernelPlan, 0> run();

  // What Schedule::plan can ask and do.

  /// The unclaimed group that writes `tensor`, if it writes that whole and nothing else.
  const FusedGroup *soleProducerOf(Value tensor) const;
  /// The unclaimed groups whose results `group` reads: those with a schedule, or the others.
  SmallVector<const FusedGroup *> producersOf(const FusedGroup &group, bool withSchedule);
  /// Whether only `plan` reads the producer's result, each row in its own row.
  bool canJoinByRows(const FusedGroup &producer, const KernelPlan &plan);
  /// Whether what `plan` exports would still be there in time if `last`, which has a schedule,
  /// ended it. `rowAxes` are those of the anchor's result that count the plan's rows.
  bool canEndWith(KernelPlan plan, const FusedGroup &last, ArrayRef<unsigned> rowAxes);
  void claim(const FusedGroup &group) { unclaimed.erase(group.root); }
  /// Claims the chain of groups around the nearest reduction along rows.
  KernelPlan planRowsEndingIn(const FusedGroup &last);
  void add(KernelPlan plan) { plans.push_back(std::move(plan)); }

  const Fusion &fusion;
  KernelLibrary &library;

private:
  const AccessAnalysis &accessesOf(const FusedGroup &group);
  std::optional<Size> findRows(const FusedGroup &last);
  SmallVector<Operation *> usersOutside(Value tensor, const KernelPlan &plan) const;
  bool isReadByRows(const FusedGroup &producer, const KernelPlan &plan);
  bool tryToJoin(const FusedGroup &producer, KernelPlan &plan);

  SmallVector<KernelPlan, 0> plans;
  DenseMap<Operation *, const FusedGroup *> unclaimed;
  DenseMap<const FusedGroup *, std::unique_ptr<AccessAnalysis>> analyses;
};

/// How many leading axes of `shape` make up `rows`.
std::optional<unsigned> countRowAxes(ArrayRef<Size> shape, const Size &rows);

} // namespace stickle::cpu
