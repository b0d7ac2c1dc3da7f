// The nn dialect. Ops.td describes each op.
#pragma once

#include "Mlir.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

#include "dialect/nn/Dialect.h.inc"
#include "dialect/nn/Enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialect/nn/Attributes.h.inc"
#define GET_OP_CLASSES
#include "dialect/nn/Ops.h.inc"
