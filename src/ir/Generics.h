// What several stages need to know about a linalg.generic.
#pragma once

#include "size/Size.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace stickle::nn {

/// An op whose body is yet to be written. `maps` has a map per input and then per destination; the
/// loops that the last one leaves out are reductions.
linalg::GenericOp createGeneric(ImplicitLocOpBuilder &builder, ValueRange inputs,
                                ValueRange destinations, ArrayRef<AffineMap> maps);

/// The indexing map of the first result.
AffineMap resultMapOf(linalg::GenericOp op);
void setOperand(linalg::GenericOp op, OpOperand &operand, Value tensor, AffineMap map);
/// Whether the op only moves the elements of its one input, as a transpose or a broadcast does.
bool isCopy(linalg::GenericOp op);
/// Whether several iterations add to one element of the result.
bool isReduction(linalg::GenericOp op);
/// Whether some index of the map combines loops, as a convolution's window does.
bool hasWindow(AffineMap map);
/// The loops that a map uses, each once, outermost index first.
SmallVector<unsigned> loopsOf(AffineMap map);
/// Leaves out the loops that have one iteration.
SmallVector<unsigned> dropUnitLoops(SmallVector<unsigned> loops, ArrayRef<Size> loopSizes);
/// The loops that the result's map leaves out, in the order that walks `order`'s operand best.
SmallVector<unsigned> reductionLoopsOf(AffineMap result, AffineMap order);

/// The two values of the body that a contraction multiplies.
struct Factor {
  OpOperand *operand;
  /// The operand's element, or a cast of it.
  Value value;
};

/// Matches a body of the form `out + a * b`, where `a` and `b` are different inputs or their casts.
std::optional<std::array<Factor, 2>> matchMultiplyAdd(linalg::GenericOp op);

} // namespace stickle::nn
