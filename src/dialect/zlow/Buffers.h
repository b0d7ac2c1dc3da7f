// How ZLow's ops, which work on buffers, take their place in a program on tensors.
#pragma once

#include "Mlir.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace stickle::zlow {

/// Gives each allocation whose type has a stick map the plain shape that the map leads into, and
/// spells conversions of vectors lane by lane.
LogicalResult normalize(func::FuncOp function);

/// Whether this is a ZLow op that reads and writes memrefs.
bool usesBuffers(Operation *op);
/// The type in which a tensor is lent. One of i16 is lent as a memref of DLFLOAT16.
MemRefType bufferTypeOf(Value tensor);

/// Builds a `zlow.buffers` that does what `op` does. `tensors` has the contents of each memref
/// operand, and the others as they are. Returns that list as it is after the op.
SmallVector<Value> callOnTensors(ImplicitLocOpBuilder &builder, Operation *op,
                                 ArrayRef<Value> tensors);

} // namespace stickle::zlow
