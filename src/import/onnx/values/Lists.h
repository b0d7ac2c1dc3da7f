// Constant tensors from long lists of numbers, for which Tensor::of would be too slow.
#pragma once

#include "import/onnx/values/Tensor.h"
#include "ir/Constants.h"

namespace stickle::onnx {

/// `Number` must be as wide as `dtype`.
template <typename Number>
Tensor constantArray(std::vector<Number> numbers, DType dtype, ArrayRef<Size> shape) {
  auto owner = std::make_shared<std::vector<Number>>(std::move(numbers));
  ArrayRef bytes(reinterpret_cast<const char *>(owner->data()), owner->size() * sizeof(Number));
  RankedTensorType type = nn::tensorType(shape, dtype.type());
  return {nn::constantFromBytes(builder(), type, bytes, owner), dtype};
}

template <typename Number> Tensor constantList(std::vector<Number> numbers, DType dtype) {
  Size count = numbers.size();
  return constantArray(std::move(numbers), dtype, count);
}

/// `dtype` is float32 or float64.
inline Tensor constantReals(ArrayRef<double> numbers, DType dtype) {
  if (dtype == DType::Float64)
    return constantList(numbers.vec(), dtype);
  return constantList(std::vector<float>(numbers.begin(), numbers.end()), dtype);
}

} // namespace stickle::onnx
