// The vocabulary in which every stage builds tensors of the hub. Sizes that are constant end up in
// the result's type; the others become operands, where shapeOf finds them again.
#pragma once

#include "size/Size.h"

#include "mlir/Dialect/Utils/StructuredOpsUtils.h"

namespace stickle::nn {

/// Computes one element from one element of each input and, last, of the destination.
using BodyBuilder = function_ref<Value(ImplicitLocOpBuilder &, ValueRange elements)>;

RankedTensorType tensorType(ArrayRef<Size> shape, Type element);
SmallVector<Value> buildDynamicSizes(ImplicitLocOpBuilder &builder, ArrayRef<Size> shape);
/// The sizes of the axes that `type` leaves dynamic, even where they are known.
SmallVector<Value> buildDynamicSizes(ImplicitLocOpBuilder &builder, Type type,
                                     ArrayRef<Size> shape);
SmallVector<OpFoldResult> foldSizes(ImplicitLocOpBuilder &builder, ArrayRef<Size> sizes);
/// The inverse of foldSizes.
Shape toShape(ArrayRef<OpFoldResult> sizes);

Value empty(ImplicitLocOpBuilder &builder, ArrayRef<Size> shape, Type element);
/// An undefined tensor with the sizes and the very type of `model`.
Value emptyLike(ImplicitLocOpBuilder &builder, Value model);
Value fill(ImplicitLocOpBuilder &builder, ArrayRef<Size> shape, Value scalar);
Value zeros(ImplicitLocOpBuilder &builder, ArrayRef<Size> shape, Type element);
Value reshape(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> shape);
/// `tensor` with the sizes and the very type of `model`, so that it can take its place.
Value reshapeLike(ImplicitLocOpBuilder &builder, Value tensor, Value model);
/// Axis `i` of the result is axis `permutation[i]` of `tensor`.
Value transpose(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<int64_t> permutation);
/// `strides` defaults to ones.
Value slice(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> offsets,
            ArrayRef<Size> shape, ArrayRef<Size> strides = {});
Value insertSlice(ImplicitLocOpBuilder &builder, Value piece, Value destination,
                  ArrayRef<Size> offsets);
Value pad(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> low, ArrayRef<Size> high,
          Value scalar);
Value concat(ImplicitLocOpBuilder &builder, ValueRange pieces, int64_t axis);

/// A linalg.generic with one result. `maps` has a map per input and then the destination's; the
/// loops that the destination's map leaves out are reductions.
Value generic(ImplicitLocOpBuilder &builder, ValueRange inputs, Value destination,
              ArrayRef<AffineMap> maps, BodyBuilder body);
/// A generic that only moves elements. `read` takes indices of the result to those of `tensor`.
Value copy(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> shape, AffineMap read);
/// Applies `body` to corresponding elements of tensors of one shape.
Value map(ImplicitLocOpBuilder &builder, ValueRange inputs, Type resultElement, BodyBuilder body);
/// Computes each element from its indices; `body` may read tensors with tensor.extract.
Value generate(ImplicitLocOpBuilder &builder, ArrayRef<Size> shape, Type element,
               function_ref<Value(ImplicitLocOpBuilder &, ValueRange indices)> body);
/// An nn.loops. `body` gets a memref per input and then per destination.
ValueRange loops(ImplicitLocOpBuilder &builder, ValueRange inputs, ValueRange destinations,
                 function_ref<void(ImplicitLocOpBuilder &, ValueRange buffers)> body);

} // namespace stickle::nn
