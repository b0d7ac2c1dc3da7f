// The families of ops that lowerToHub rewrites. Each function builds before `op`, and returns the
// values that replace it.
#pragma once

#include "import/Checks.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace stickle::mlir_input {

inline bool isDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp, arith::CeilDivSIOp,
             arith::CeilDivUIOp, arith::RemSIOp, arith::RemUIOp>(op);
}

/// Null to keep the op.
Value simplifySizeArithmetic(ImplicitLocOpBuilder &builder, Operation *op);
/// Null to keep the op, which is then behind its checks.
Value lowerTensorOp(ImplicitLocOpBuilder &builder, Operation *op);
SmallVector<Value> lowerStructuredOp(ImplicitLocOpBuilder &builder, linalg::LinalgOp op);

} // namespace stickle::mlir_input
