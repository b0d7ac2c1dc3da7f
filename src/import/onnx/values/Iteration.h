// Tensors that are computed element by element. Each function here builds one linalg.generic or,
// for a few known elements, runs its body on the spot.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

/// For each axis of a tensor, its index in terms of the loops.
using Subscripts = SmallVector<AffineExpr>;

AffineExpr loop(int64_t position);
Subscripts loopRange(int64_t first, int64_t count);

struct Operand {
  Tensor tensor;
  Subscripts subscripts;
};

/// Where a nest of loops stands.
struct Point {
  Scalars indices;
  /// One of each input.
  Scalars elements;
  /// What a reduction has gathered so far, for each result.
  Scalars totals;
};

struct LoopNest {
  Shape sizes;
  SmallVector<Operand, 2> inputs;
  /// The loops that are the results' axes. The others are reduced.
  Subscripts result;
  /// For a reduction, what each result starts as.
  Scalars initial;
};

/// The general form. The results have the types of the numbers that `body` gives.
Tensors iterate(const LoopNest &nest, function_ref<Scalars(const Point &)> body);
/// Whether a tensor of this kind is small enough for the importer to compute.
bool isWorthComputing(ArrayRef<Size> shape, DType dtype);

/// Computes each element from its indices.
Tensor generate(ArrayRef<Size> shape, function_ref<Scalar(Scalars indices)> body);
/// 0, 1, ... as int64.
Tensor iota(const Size &count);
/// Each element is a sum over `terms`. `body` gets the element's indices and the term's.
Tensor generateSum(ArrayRef<Size> shape, ArrayRef<Size> terms, DType dtype,
                   function_ref<Scalar(Scalars indices, Scalars term)> body);
/// Copies elements, with a loop per axis of the result.
Tensor rearrange(ArrayRef<Size> shape, const Operand &source);

Size broadcastSizes(const Size &lhs, const Size &rhs);
/// The shape that two broadcast to, if they do; broadcastOperand requires that.
Shape broadcastShapes(ArrayRef<Size> lhs, ArrayRef<Size> rhs);
/// Reads the first `rank - kept` axes of `tensor` as if they had `shape`, from the first loops.
Operand broadcastOperand(const Tensor &tensor, ArrayRef<Size> shape, int64_t kept = 0);

/// Applies `body` to corresponding elements, with NumPy's broadcasting.
Tensor mapAll(ArrayRef<Tensor> inputs, function_ref<Scalar(ArrayRef<Scalar>)> body);
Tensor map(const Tensor &input, function_ref<Scalar(const Scalar &)> body);
Tensor map(const Tensor &lhs, const Tensor &rhs,
           function_ref<Scalar(const Scalar &, const Scalar &)> body);
/// Applies `body` to each element and its indices.
Tensor mapWithIndices(const Tensor &input, function_ref<Scalar(const Scalar &, Scalars)> body);

/// Adds up `terms` over the loops that `result` leaves out.
Tensor sumOver(const Shape &sizes, const Operand &terms, const Subscripts &result);

using Combiner = function_ref<Scalar(const Scalar &total, const Scalar &element)>;
/// The loops that reduce `axes` of `input`, which the result leaves out.
LoopNest reductionOver(const Tensor &input, ArrayRef<int64_t> axes, Scalars initial);
/// These keep the reduced axes, with size 1.
Tensor reduce(const Tensor &input, ArrayRef<int64_t> axes, const Scalar &initial, Combiner combine);
Tensor sum(const Tensor &input, ArrayRef<int64_t> axes);
Tensor mean(const Tensor &input, ArrayRef<int64_t> axes);
Tensor maximum(const Tensor &input, ArrayRef<int64_t> axes);
Tensor minimum(const Tensor &input, ArrayRef<int64_t> axes);
Tensor softmax(const Tensor &input, int64_t axis);
/// The axes of `tensor` from `first` on.
SmallVector<int64_t> axesFrom(const Tensor &tensor, int64_t first = 0);

struct Extreme {
  bool isGreatest = true, takesLast = false;
};

/// The index of the greatest or least element along an axis, which is kept. NaN beats any number.
Tensor findExtreme(const Tensor &input, int64_t axis, Extreme wanted);

/// Sums products over the loops that `result` leaves out. Narrow floats are summed in float32, and
/// integers narrower than 32 bits in int32.
Tensor contract(const Shape &sizes, const Operand &lhs, const Operand &rhs,
                const Subscripts &result);

/// Moves the size arithmetic in `op`'s body that does not vary to just before `op`.
void hoistSizes(Operation *op);

} // namespace stickle::onnx
