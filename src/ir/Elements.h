// Follows one element of a tensor to the elements that it comes from, as a lookup in a table does.
#pragma once

#include "size/Size.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace stickle::nn {

Value extract(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> indices);

/// The loop indices at which a generic writes these indices of its first result; reductions get 0.
Shape loopsAt(linalg::GenericOp op, ArrayRef<Size> indices);
/// The indices in the whole tensor of an element of a slice that keeps its rank.
Shape sliceIndices(OffsetSizeAndStrideOpInterface slice, ArrayRef<Size> indices);
/// Where an element of a reshape, a slice or a generic that copies lies in its source. Gives
/// nothing for any other op, or for a slice that drops axes.
std::optional<Shape> indicesInSource(Operation *view, ArrayRef<Size> indices);

/// Repeats the body of an elementwise generic for one element. `read` gives those of its inputs.
Value computeElement(ImplicitLocOpBuilder &builder, linalg::GenericOp op, ArrayRef<Size> indices,
                     function_ref<Value(Value tensor, ArrayRef<Size> indices)> read);

} // namespace stickle::nn
