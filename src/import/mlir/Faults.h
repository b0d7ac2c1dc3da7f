// Errors that count only if a value is used. Upstream lets a read go out of bounds, and programs
// rely on that where they then discard what was read:
//
//   %v = extract %x[%i]                  %v = extract %x[%inside ? %i : 0]
//   %r = select %ignored, 0, %v     →    %r = select %ignored, 0, %v
//   yield %r                             assert %ignored || %inside;  yield %r
#pragma once

#include "Mlir.h"

namespace stickle::mlir_input {

/// A scalar that is meaningless unless `holds`.
struct Fault {
  Value value, holds;
  StringRef reason;
};

constexpr StringLiteral kOutOfBounds = "an index is out of bounds";

// Faults.cpp

/// The values that a loop or a branch hands this operand on to.
SmallVector<Value> receiversOf(OpOperand &use);
/// The scalars of `block`, and of the blocks in it, that are used whenever they are computed. A
/// fault in one of those can be reported on the spot.
DenseSet<Value> findSurelyUsed(Block &block);
/// Adds a cf.assert wherever one of the values, or one computed from it, has an effect.
void assertWhereUsed(Block &block, ArrayRef<Fault> faults);

// Confine.cpp

/// An index of a load, a store or a tensor.extract, and the size of its axis.
struct Bound {
  OpOperand *index;
  Value size;
};

/// Keeps `access` from leaving its buffer, and returns whether it would have stayed inside. The
/// fault's value takes the place of the result, if there is one.
Fault confine(Operation *access, ArrayRef<Bound> bounds);
/// Likewise, along each axis of the buffer.
Fault confine(Operation *access);

// LiftAssertions.cpp

/// `op`, a loop or a branch, with further operands and with `count` further results of type `i1`.
/// The caller gives its regions the arguments and yields that those need.
Operation *addFlags(Operation *op, ValueRange operands, size_t count);
/// Moves each cf.assert out of the loops and branches of `block`, to just after them.
void liftAssertions(Block &block);

} // namespace stickle::mlir_input
