// Bufferization: the steps that decide where each tensor of the entry functions lies in memory.
#pragma once

#include "Mlir.h"

namespace stickle::memory {

/// Afterwards, whatever an op takes over (an `outs` operand, or a tensor that enters or leaves a
/// region) starts a writable buffer that nothing else still needs, and each `tensor.empty` serves
/// one op. An `nn.call` gets only tensors that can be given its alignment.
LogicalResult insertCopies(ModuleOp module);

/// Gives each buffer its storage and slot, in `nn.buffers` attributes, and places `nn.arena`.
LogicalResult planMemory(ModuleOp module);

/// Reports a plan that is incomplete, or under which one buffer could overwrite another.
LogicalResult verifyMemoryPlan(ModuleOp module);

} // namespace stickle::memory
