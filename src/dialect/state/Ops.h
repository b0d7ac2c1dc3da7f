// The state dialect. Ops.td describes each op.
#pragma once

#include "Mlir.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialect/state/Dialect.h.inc"
#define GET_OP_CLASSES
#include "dialect/state/Ops.h.inc"
