#include "cpu/Ops.h"

#include "mlir/IR/Builders.h"

#include "cpu/Dialect.cpp.inc"
#define GET_OP_CLASSES
#include "cpu/Ops.cpp.inc"

void stickle::cpu::CpuDialect::initialize() { addOperations<PatchedOp, WinogradOp>(); }
