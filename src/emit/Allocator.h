// The code that carries out a memory plan when the model runs.
#pragma once

#include "emit/EntryBuilder.h"
#include "memory/MemoryPlan.h"

#include "mlir/IR/IRMapping.h"

namespace stickle::emit {

/// A tensor while the model runs.
struct TensorDescriptor {
  Value data;
  /// An index per dynamic dimension of the tensor's type.
  SmallVector<Value> dynamicSizes;
};

/// The size of each dimension, as i64.
SmallVector<Value> buildShape(ImplicitLocOpBuilder &builder, Type tensorType,
                              ValueRange dynamicSizes);

class Allocator {
public:
  /// `scalars` gives the built value of each size that the planned function has computed so far.
  Allocator(EntryBuilder &builder, memory::MemoryPlan &plan, const IRMapping &scalars)
      : builder(builder), plan(plan), scalars(scalars) {}

  /// Carries out `nn.arena`: checks the sizes of the shared arena's buffers, and gives each of its
  /// slots an address.
  void layOutSlots();
  /// Memory for the first tensor of a buffer.
  TensorDescriptor allocate(Value tensor);
  /// Lets each receiving buffer take the place of the one that `op` forwards to it.
  void exchangeArenas(Operation *op);
  Value allocateOutput(unsigned position, ValueRange shape);

private:
  /// Fails the call if a size is negative or the product too large.
  Value buildCheckedByteCount(Type tensorType, ValueRange dynamicSizes);
  SmallVector<Value> dynamicSizesOf(Value tensor);
  Value addressOfArenaNumber(unsigned slot);

  EntryBuilder &builder;
  memory::MemoryPlan &plan;
  const IRMapping &scalars;
  SmallVector<Value> sharedSlotAddresses;
  /// On the stack: which of the runtime's arenas each `own_arena` slot has at the moment.
  Value arenaNumbers;
};

} // namespace stickle::emit
