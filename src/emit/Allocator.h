// The code that carries out a memory plan when the model runs.
#pragma once

#include "emit/EntryBuilder.h"
#include "memory/MemoryPlan.h"

#include "mlir/IR/IRMapping.h"

namespace stickle::emit {

/// A tensor while the model runs.
struct Array {
  Value data;
  /// An index per dynamic dimension of the tensor's type.
  SmallVector<Value> dynamicSizes;
};

/// The size of each dimension, as words.
SmallVector<Value> buildShape(ImplicitLocOpBuilder &builder, Type tensorType,
                              ValueRange dynamicSizes);

class Allocator {
public:
  /// `scalars` gives the built value of each size that the planned function has computed so far.
  Allocator(EntryBuilder &builder, const MemoryPlan &plan, const IRMapping &scalars)
      : builder(builder), plan(plan), scalars(scalars) {}

  /// Checks the sizes of the early buffers and gives each of their slots its address.
  void layOutSlots();
  /// Memory for the first tensor of a buffer.
  Array allocate(Value tensor);
  /// Lets each receiving buffer take the place of the one that is handed to it.
  void exchangeArenas(ArrayRef<HandOver> handOvers);
  Value allocateOutput(unsigned position, ValueRange shape);
  /// Fails the call if a size is negative or the product too large.
  Value countBytes(Type tensorType, ValueRange dynamicSizes);

private:
  SmallVector<Value> dynamicSizesOf(Value tensor);
  Value addressOfArenaNumber(unsigned lateSlot);

  EntryBuilder &builder;
  const MemoryPlan &plan;
  const IRMapping &scalars;
  SmallVector<Value> earlyAddresses;
  /// On the stack: which of the runtime's arenas each late slot has at the moment.
  Value arenaNumbers;
};

} // namespace stickle::emit
