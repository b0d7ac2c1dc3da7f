// Where each tensor of an entry function lives.
#pragma once

#include "Mlir.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <deque>

namespace stickle::emit {

/// A cache line, and the widest vector.
constexpr int64_t kBufferAlignment = 64;

/// The memory behind a tensor, its views, and the tensors that update it in place.
struct Buffer {
  enum Home {
    /// An input or a constant.
    Borrowed,
    /// Sized by the inputs' shapes. All of these lie in one arena, which is laid out on entry.
    Early,
    /// Sized by data or inside a region, or handed from one region to another. Its slot is an
    /// arena of its own, so handing it over is an exchange of arenas.
    Late,
    /// The memory that the caller receives.
    Output,
  } home;
  Value firstTensor;
  /// Counted apart for each home. Buffers that are never needed together share a slot.
  unsigned slot = 0;
  /// What its users insist on. Memory that we lay out has at least kBufferAlignment.
  int64_t alignment = 1;
  bool isHandedOver = false;
  /// For an output: a tensor of its shape, whose sizes are known when the buffer is made.
  Value shapedLike;
};

/// A tensor that control flow hands over, and what it is called on the other side.
struct HandOver {
  Value from, to;
};

/// What a loop hands to its first iteration, or a region's terminator to what follows.
SmallVector<HandOver> handOversAt(Operation *op);

class MemoryPlan {
public:
  /// Also rewrites `function`: copies become explicit, and sizes are computed as early as they can.
  explicit MemoryPlan(func::FuncOp function);

  const Buffer &bufferOf(Value tensor) const { return *bufferByTensor.at(tensor); }
  const std::deque<Buffer> &buffers() const { return allBuffers; }
  unsigned slotCount(Buffer::Home home) const { return home == Buffer::Early ? early : late; }
  /// The sizes of early buffers are computed before this op, and no such buffer is made before it.
  Operation *endOfPrologue() const { return firstWork; }

private:
  Buffer &findBuffer(Value tensor);
  void claimOutputs(func::FuncOp function);
  void assignSlots(func::FuncOp function);

  std::deque<Buffer> allBuffers;
  DenseMap<Value, Buffer *> bufferByTensor;
  Operation *firstWork;
  unsigned early = 0, late = 0;
};

} // namespace stickle::emit
