// A schedule writes the loops of a kernel around one op that brings loops of its own, such as a
// cpu.gemm. Fusion knows such ops through this interface alone, and src/cpu/schedule implements it.
#pragma once

#include "cpu/codegen/ElementEmitter.h"

namespace stickle::cpu {

struct FusedGroup;
class KernelPlanner;

/// How a kernel reads a tensor, from the best for fusion to the worst.
enum class Access {
  /// At the position that it is writing, through nothing but elementwise ops and scalars.
  Flat,
  /// At the position that it is writing.
  InOrder,
  Once,
  Repeated,
  /// Repeatedly, through a sliding window, one element at a time.
  ScalarWindowed,
  /// Repeatedly, through a sliding window.
  Windowed,
  /// Through a pointer, so that the tensor needs a buffer.
  Buffer,
};

/// The groups that one kernel runs.
struct KernelPlan {
  SmallVector<const FusedGroup *> groups;
  /// Groups without a schedule run one of so many rows at a time.
  Size rows;
  /// The groups before the last whose results later kernels read too. The others keep theirs in
  /// scratch memory.
  SmallVector<const FusedGroup *> exported;
};

/// The op has one result, which is what it adds to its one destination. Its group's other ops are
/// the epilogue, which write() runs by handing each sum to FusedGroup::writeFromSum.
class Schedule {
public:
  virtual ~Schedule() = default;

  /// Each tensor operand of the op, with how the kernel reads it.
  virtual SmallVector<std::pair<Value, Access>> reads() = 0;
  /// For profiles.
  virtual Size flops() = 0;
  /// A rough cost, which decides whether threads pay.
  virtual Size eighthsOfCycles() = 0;

  /// A schedule may claim the groups before its own, to run them in the same kernel.
  virtual KernelPlan plan(const FusedGroup &own, KernelPlanner &) { return {{&own}}; }
  /// Writes the body of the kernel, and gives its number of work items.
  virtual Size write(Kernel &kernel, const KernelPlan &plan) = 0;
};

/// Gives null for an op without a schedule.
using ScheduleFactory = function_ref<std::unique_ptr<Schedule>(Operation *)>;

} // namespace stickle::cpu
