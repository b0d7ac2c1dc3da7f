// What an op's operands say about its results, and about each other. Shape inference, the verifier
// and the checks made at run time all read it here.
#pragma once

#include "size/Size.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace stickle::zhigh {

/// Gives every result of a ZHigh op a ranked type, and `function` the types that it then returns.
LogicalResult inferShapes(func::FuncOp function);

/// Whether each tensor operand is ranked, which the functions below rely on.
bool hasKnownRanks(Operation *op);

/// Nothing if only the result's own type, or a tensor's contents, can tell.
std::optional<nn::Size> inferSize(OpResult result, unsigned axis);
Type inferType(OpResult result);

/// Two sizes that an op needs to be equal.
struct SizeConstraint {
  nn::Size actual, expected;
  /// Names the size, as in "dimension 1 of Y".
  std::string what;
};
/// Includes the sizes that the results' types declare.
SmallVector<SizeConstraint> sizeConstraintsOf(Operation *op);

/// Element `position` of a tensor of sizes, if it is known without running anything.
std::optional<nn::Size> knownElement(Value sizes, unsigned position);
/// A tensor of i64 that knownElement can read.
Value buildSizeTensor(ImplicitLocOpBuilder &builder, ArrayRef<nn::Size> sizes);
/// The elements of a tensor of sizes; those that are not known are read from it.
nn::Shape readSizeTensor(ImplicitLocOpBuilder &builder, Value sizes);

} // namespace stickle::zhigh
