// The ZLow dialect. Ops.td describes each op.
#pragma once

#include "dialect/zhigh/Layout.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialect/zlow/Dialect.h.inc"
#define GET_OP_CLASSES
#include "dialect/zlow/Ops.h.inc"
