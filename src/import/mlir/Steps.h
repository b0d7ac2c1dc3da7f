// The steps of importModel, in order. Each works on the entry function, and refuses what it cannot
// take at the user's own op.
#pragma once

#include "import/Checks.h"
#include "ir/Signature.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace stickle::mlir_input {

// EnforceLimits.cpp

/// Refuses what is too deep or too large for the other steps. `op` need not have been verified.
void enforceLimits(Operation *op);

// Entry.cpp

/// Finds the entry function, calls it `@main`, and inlines whatever it calls.
func::FuncOp isolateEntry(ModuleOp module);
/// Makes each op a node, named by its location.
void labelNodes(func::FuncOp main);

// Ports.cpp

/// The names and types that the caller sees, read while the IR still has signed types. Afterwards
/// `main` takes and returns tensors alone, and returns the memrefs that it wrote to.
nn::Signature openPorts(func::FuncOp main);
/// Gives the arguments the sizes that `inputs` has fixed, and binds the sizes of one name.
void bindInputs(func::FuncOp main, ArrayRef<nn::Port> inputs);
/// Gives one name to the inputs' sizes that every call checks to be equal.
void mergeEqualDimensions(func::FuncOp main, std::vector<nn::Port> &inputs);
/// Gives the outputs their shapes, in terms of the inputs' names where they agree.
void describeOutputs(func::FuncOp main, nn::Signature &signature);

// Vectors.cpp

/// Replaces the Vector dialect's ops by ops on tensors, between casts that `simplifyTypes` removes.
void lowerVectors(func::FuncOp main);

// Types.cpp

/// Makes integers signless, quantized types their storage, and vectors tensors.
void simplifyTypes(func::FuncOp main);
Type simplifiedType(Type type);
/// Empty for a scalar, and for a type without a rank.
ArrayRef<int64_t> sizesOf(Type type);
/// A scalar, vector or memref as a tensor of the same elements, and back.
Value asTensor(ImplicitLocOpBuilder &builder, Value value);
Value fromTensor(ImplicitLocOpBuilder &builder, Value tensor, Type type);
/// A constant of the hub with the elements of `value`.
Value importConstant(ImplicitLocOpBuilder &builder, Attribute value, RankedTensorType type);

// Globals.cpp

/// Makes each global a constant or, if `main` writes to it, a buffer.
void lowerGlobals(func::FuncOp main);

// Confine.cpp

/// Checks a read or a division whose value may be discarded where the value is used instead.
void deferChecks(func::FuncOp main);

// Buffers.cpp

bool isWritten(Value memref);
void buffersToTensors(func::FuncOp main);

// Unwritten.cpp

/// Fills what may be read before it is written, and checks that no size comes from there.
void defineUnwritten(func::FuncOp main);

// Lower.cpp

/// Expands what upstream can say in fewer kinds of op.
void expandAffine(func::FuncOp main);
/// Brings every op into a form of the hub, behind the checks that it needs.
void lowerToHub(func::FuncOp main);

inline bool isDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp, arith::CeilDivSIOp,
             arith::CeilDivUIOp, arith::RemSIOp, arith::RemUIOp>(op);
}

// SizeArithmetic.cpp, TensorOps.cpp and Structured.cpp hold the families of ops that lowerToHub
// rewrites. Each function builds before `op`, and returns the values that replace it.

/// Null to keep the op.
Value simplifySizeArithmetic(ImplicitLocOpBuilder &builder, Operation *op);
/// Null to keep the op, which is then behind its checks.
Value lowerTensorOp(ImplicitLocOpBuilder &builder, Operation *op);
SmallVector<Value> lowerStructuredOp(ImplicitLocOpBuilder &builder, linalg::LinalgOp op);

} // namespace stickle::mlir_input
