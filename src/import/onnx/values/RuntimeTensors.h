// Tensors as the arguments of a call to the runtime:
//
//   Result<bool> matches(strings.shape(), DType::Bool);
//   STICKLE_RUNTIME(stickleMatch).call(builder(), kAnyAlignment, {in<int64_t>(strings), matches});
//   return matches.tensor();
#pragma once

#include "import/onnx/values/Tensor.h"
#include "ir/RuntimeCall.h"

namespace stickle::onnx {

/// Every tensor is aligned for its element type without asking.
constexpr int64_t kAnyAlignment = 1;

template <typename Element = int64_t> nn::Input<Element> in(const Tensor &tensor) {
  return {tensor.value()};
}

/// A tensor that the call writes.
template <typename Element = int64_t> class Result {
public:
  Result(ArrayRef<Size> shape, DType dtype) : Result(empty(shape, dtype)) {}
  /// The call finds a copy of `before` there.
  explicit Result(const Tensor &before) : before(before), value(before.value()) {}

  operator nn::Output<Element>() { return {value}; }
  Tensor tensor() const { return {value, before.dtype(), before.shape()}; }

private:
  Tensor before;
  Value value;
};

} // namespace stickle::onnx
