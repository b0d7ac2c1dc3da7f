// Attention is a GEMM that makes scores, a chain of rows that turns them into weights, and a GEMM
// that mixes values by those. One kernel takes a block of queries through all three, so that the
// scores never leave the cache.
#pragma once

#include "cpu/fuse/KernelPlanner.h"

namespace stickle::cpu {

/// The plan of attention if `mix` ends one, and otherwise of `mix` alone.
KernelPlan planAttention(const FusedGroup &mix, KernelPlanner &planner);
/// A work item is a block of queries.
Size writeAttention(Kernel &kernel, const KernelPlan &plan, const OpSet &inlined);

} // namespace stickle::cpu
