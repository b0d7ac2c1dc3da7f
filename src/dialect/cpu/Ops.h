// The cpu dialect. Ops.td describes each op.
#pragma once

#include "dialect/cpu/Contraction.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialect/cpu/Dialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialect/cpu/Attributes.h.inc"
#define GET_OP_CLASSES
#include "dialect/cpu/Ops.h.inc"
