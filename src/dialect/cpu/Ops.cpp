#include "dialect/cpu/Ops.h"

#include "mlir/IR/Builders.h"

#include "dialect/cpu/Dialect.cpp.inc"
#define GET_OP_CLASSES
#include "dialect/cpu/Ops.cpp.inc"

void stickle::cpu::CpuDialect::initialize() { addOperations<PatchedOp, WinogradOp>(); }
