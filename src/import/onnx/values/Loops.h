// Explicit loops, for the operators whose elements depend on one another: scatters and scans.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

/// A tensor that is being written.
class Buffer {
public:
  Buffer(Value memref, DType dtype) : memref(memref), dtype(dtype) {}
  Scalar at(ArrayRef<Scalar> indices) const;
  void set(ArrayRef<Scalar> indices, const Scalar &number) const;

private:
  Value memref;
  DType dtype;
};

using Buffers = const SmallVector<Buffer>;

/// An nn.loops that updates copies of `destinations`. `body` may read any tensor with Tensor::at.
Tensors sequentially(ArrayRef<Tensor> destinations, function_ref<void(Buffers &)> body);
Tensor update(const Tensor &destination, function_ref<void(const Buffer &)> body);

void forEach(const Size &count, function_ref<void(const Scalar &index)> body);
/// Visits a shape's indices in row-major order.
void forEachIndex(ArrayRef<Size> shape, function_ref<void(Scalars indices)> body);
/// The same, where no visit touches an element that another writes. This is the whole of a body,
/// and threads share it.
void forEachOnThreads(ArrayRef<Size> shape, function_ref<void(Scalars indices)> body);
/// Likewise for an innermost loop without branches, which then runs on vectors.
void forEachInLanes(const Size &count, function_ref<void(const Scalar &index)> body);
/// A loop that carries numbers from step to step, and gives their last values.
Scalars accumulate(const Size &count, const Scalars &initial,
                   function_ref<Scalars(const Scalar &index, const Scalars &carried)> body);
void when(const Scalar &condition, function_ref<void()> body);

} // namespace stickle::onnx
