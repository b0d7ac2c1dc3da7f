// Which tensors share a buffer, and where sharing would be wrong.
#pragma once

#include "Mlir.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace stickle::emit {

/// Afterwards, whatever an op takes over (an `outs` operand, or a tensor that enters or leaves a
/// region) starts a writable buffer that nothing else still needs, and each `tensor.empty` serves
/// one op. An `nn.call` gets only tensors that can be given its alignment.
void makeOwnershipExplicit(func::FuncOp function);

/// The earlier tensor whose buffer `tensor` lies in, or null if it has one of its own.
Value sharesBufferWith(Value tensor);

} // namespace stickle::emit
