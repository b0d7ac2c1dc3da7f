// The buffers of an entry function: which tensors share one, when it is live, and where the IR says
// that it lies.
#pragma once

#include "dialect/nn/Ops.h"

#include <deque>

namespace stickle::memory {

/// On an op that starts buffers: an array with an nn::BufferAttr for each.
constexpr StringLiteral kBuffersAttr = "nn.buffers";

/// A cache line, and the widest vector. Memory that we lay out is aligned at least so.
constexpr int64_t kBufferAlignment = 64;

/// The memory behind a tensor, its views, and the tensors that update it in place.
struct Buffer {
  Value firstTensor;
  /// These three are the fields of its nn::BufferAttr.
  nn::Storage storage = nn::Storage::Borrowed;
  unsigned slot = 0;
  int64_t alignment = 1;

  /// The op in front of which the buffer comes to exist.
  Operation *definingOp() const;
  bool isInArena() const {
    return storage == nn::Storage::SharedArena || storage == nn::Storage::OwnArena;
  }
};

class MemoryPlan {
public:
  /// Reads the plan from the function's attributes. A buffer that has none counts as borrowed.
  explicit MemoryPlan(func::FuncOp function);
  /// Writes the plan into the function's attributes.
  void record();

  Buffer &bufferOf(Value tensor) const { return *bufferByTensor.at(tensor); }
  /// In the order in which they are started.
  std::deque<Buffer> &buffers() { return allBuffers; }
  unsigned countSlots(nn::Storage storage) const;
  /// Each buffer that `op` forwards to another, with that other.
  SmallVector<std::pair<Buffer *, Buffer *>> exchangesAt(Operation *op) const;
  /// Visits, in program order, the start and the end of the live range of each buffer in an arena.
  void walkLiveRanges(function_ref<void(Buffer &)> start, function_ref<void(Buffer &)> end);

private:
  func::FuncOp function;
  std::deque<Buffer> allBuffers;
  DenseMap<Value, Buffer *> bufferByTensor;
};

/// The functions that the runtime calls: `@main`, and `@fallback` if there is one.
SmallVector<func::FuncOp> entriesOf(ModuleOp module);

/// The earlier tensor whose buffer `tensor` lies in, or null if it has one of its own.
Value sharesBufferWith(Value tensor);
/// The op that last stated `tensor`'s sizes defines this: a view, or its buffer's first tensor.
Value sourceOfSizes(Value tensor);
/// The dynamic sizes that a view or a `tensor.empty` is given. Any other tensor has none.
ValueRange statedSizesOf(Value tensor);

/// What a loop forwards to its first iteration, or a region's terminator to what follows. Each
/// value comes with the one that receives it.
SmallVector<std::tuple<Value, Value>> forwardedBy(Operation *op);

} // namespace stickle::memory
