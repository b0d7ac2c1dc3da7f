// The schedules. Each has a file in this folder, and one for an op is listed twice below.
#pragma once

#include "cpu/fuse/KernelPlanner.h"
#include "dialect/cpu/Ops.h"
#include "dialect/nn/Ops.h"
#include "dialect/nn/attention/Ops.h"

#include "llvm/ADT/TypeSwitch.h"

namespace stickle::cpu {

std::unique_ptr<Schedule> scheduleOf(GemmOp op);
std::unique_ptr<Schedule> scheduleOf(DirectOp op);
std::unique_ptr<Schedule> scheduleOf(WinogradOp op);
std::unique_ptr<Schedule> scheduleOf(nn::AttentionOp op);
std::unique_ptr<Schedule> scheduleOf(nn::ForestOp op);

inline std::unique_ptr<Schedule> makeSchedule(Operation *op) {
  return TypeSwitch<Operation *, std::unique_ptr<Schedule>>(op)
      .Case<GemmOp, DirectOp, WinogradOp, nn::AttentionOp, nn::ForestOp>(
          [](auto own) { return scheduleOf(own); })
      .Default(nullptr);
}

/// If that pays, gives a new group that reduces each part of `group`'s long reduction, and leaves
/// `group` to combine those.
std::optional<FusedGroup> splitOffParts(const FusedGroup &group, const OpSet &inlined,
                                        KernelLibrary &library);

// Each `write` function fills in a kernel's body, and gives its number of work items.

/// The plan of attention if `mix` ends one, and otherwise of `mix` alone.
KernelPlan planChainedProducts(const FusedGroup &mix, KernelPlanner &planner);
/// An item is a block of queries.
Size writeChainedProducts(Kernel &kernel, const KernelPlan &plan);
/// `last`, after the chain of cpu.direct ops before it whose images are too large for the cache.
KernelPlan planLines(const FusedGroup &last, KernelPlanner &planner);
/// An item is a line of the last group's result.
Size writeLines(Kernel &kernel, const KernelPlan &plan);

/// An item is a block of the group's domain.
Size writeMap(Kernel &kernel, const FusedGroup &group);
/// An item is a row, taken through every group.
Size writeRows(Kernel &kernel, const KernelPlan &plan);
/// An item is an iteration of the loop that is marked for threads, or else the op's whole code.
Size writeLoops(Kernel &kernel, nn::LoopsOp op);
/// Roughly. Ask before the op is written.
Size cyclesOf(nn::LoopsOp op);

/// One of `rows` rows of each group. All but the last group keep theirs in scratch.
void writeRow(Kernel &kernel, ArrayRef<const FusedGroup *> groups, const Size &rows,
              const Size &row);

} // namespace stickle::cpu
