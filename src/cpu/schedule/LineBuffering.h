// Line buffering runs a chain of cpu.direct ops over images a line at a time. Each op but the last
// keeps only the few lines that the next one's window covers, and those stay in the cache.
#pragma once

#include "cpu/fuse/KernelPlanner.h"

namespace stickle::cpu {

/// `last`, after the chain before it whose images are too large for the cache.
KernelPlan planLines(const FusedGroup &last, KernelPlanner &planner);
/// A work item is a line of the last group's result.
Size writeLines(Kernel &kernel, const KernelPlan &plan, const OpSet &inlined);

} // namespace stickle::cpu
