// A tensor as operators see it: a value of the IR with ONNX's element type, its sizes as
// expressions and, if it is small and describes a shape or is a constant, its elements.
#pragma once

#include "import/Limits.h"
#include "import/onnx/values/Scalar.h"
#include "ir/Tensors.h"

namespace stickle::onnx {

class Tensor;
using Tensors = SmallVector<Tensor, 2>;

class Tensor {
public:
  /// An input or output that was left out.
  Tensor() = default;
  Tensor(Value value, DType dtype);
  /// Binds `value` to sizes that are known to be its own.
  Tensor(Value value, DType dtype, ArrayRef<Size> shape);
  static Tensor of(ArrayRef<Scalar> elements, DType dtype, ArrayRef<Size> shape);
  /// A list.
  static Tensor of(ArrayRef<Scalar> elements, DType dtype = DType::Int64) {
    return of(elements, dtype, Size(elements.size()));
  }
  /// A tensor of rank 0.
  static Tensor scalar(const Scalar &number) { return of(number, number.dtype().stored(), {}); }

  explicit operator bool() const { return bool(ir); }
  Value value() const { return ir; }
  DType dtype() const { return type; }
  const Shape &shape() const { return sizes; }
  int64_t rank() const { return sizes.size(); }
  Size count() const { return nn::product(sizes); }
  /// The number of elements that a reduction over `axes` combines into each result.
  Size count(ArrayRef<int64_t> axes) const;
  /// Axes may count from the end. One that does not exist is refused.
  int64_t axis(int64_t axis) const;
  const Size &dim(int64_t index) const { return sizes[axis(index)]; }
  /// The sizes of the axes from `first` up to `last`.
  Shape dims(int64_t first, std::optional<int64_t> last = {}) const;

  // `role` names the tensor in messages, as in "the weights".
  const Tensor &expectRank(int64_t wanted, StringRef role) const;
  const Tensor &expectRankAtLeast(int64_t wanted, StringRef role) const;
  const Tensor &expectIntegers(StringRef role) const;
  const Tensor &expectFloats(StringRef role) const;
  /// Requires these sizes, and gives the tensor in terms of them.
  Tensor expectShape(ArrayRef<Size> wanted, StringRef role) const;
  Tensor expectDim(int64_t index, const Size &wanted, StringRef role) const;
  int64_t fixedDim(int64_t index, StringRef role) const;

  /// Whether the elements are at hand as scalars, so that reading them costs nothing.
  bool isKnown() const { return bool(known); }
  /// The indices must be in range.
  Scalar at(ArrayRef<Scalar> indices) const;
  /// All of a short tensor's elements, in row-major order.
  Scalars elements() const;
  /// The only element.
  Scalar item() const;
  /// The elements, if all are constant integers.
  std::optional<SmallVector<int64_t>> integers() const;

  Tensor to(DType dtype) const;
  Tensor promoted() const { return to(type.promoted()); }
  /// The caller knows that the number of elements stays.
  Tensor reshape(ArrayRef<Size> shape) const;
  Tensor reshapeChecked(ArrayRef<Size> shape) const;
  /// The same tensor, with its sizes and the sizes that it lists written as equal expressions.
  Tensor restate(function_ref<Size(const Size &)> rewrite) const;
  Tensor flatten() const { return reshape({count()}); }
  /// A matrix whose rows hold the axes from `axis` on.
  Tensor flattenAt(int64_t axis) const;
  /// Replaces one axis by several of the same total size.
  Tensor splitAxis(int64_t index, ArrayRef<Size> parts) const;
  Tensor mergeAxes(int64_t first, int64_t count) const;
  Tensor unsqueeze(int64_t position) const;
  Tensor squeeze(int64_t index) const { return splitAxis(index, {}); }
  /// Appends unit axes, so that broadcasting to `rank` puts this tensor's axes from `first` on.
  Tensor alignAt(int64_t first, int64_t rank) const;
  Tensor transpose(ArrayRef<int64_t> permutation) const;
  Tensor moveAxis(int64_t from, int64_t to) const;
  Tensor slice(ArrayRef<Size> offsets, ArrayRef<Size> shape, ArrayRef<Size> strides = {}) const;
  Tensor sliceAxis(int64_t index, const Size &offset, const Size &size) const;
  /// A copy that holds `piece` from `offset` on along one axis, and from 0 along the others.
  Tensor with(int64_t index, const Size &offset, const Tensor &piece) const;
  /// Consecutive parts, whose sizes are required to add up.
  Tensors split(int64_t index, ArrayRef<Size> parts) const;
  /// Negative amounts crop.
  Tensor pad(ArrayRef<Size> low, ArrayRef<Size> high, const Scalar &filler) const;
  Tensor broadcastTo(ArrayRef<Size> shape) const;

private:
  Value ir;
  DType type;
  Shape sizes;
  std::shared_ptr<const Scalars> known;
};

/// How many elements the importer computes itself; the back end evaluates larger constants.
constexpr int64_t kMaxKnownElements = 64;

Shape toShape(ArrayRef<int64_t> sizes);
template <typename List = Shape>
List join(std::initializer_list<std::type_identity_t<List>> parts) {
  List whole;
  for (const List &part : parts)
    whole.append(part);
  return whole;
}
/// A size that comes from the model's data, required not to be negative.
Size checkedSize(const Scalar &number, StringRef role);
/// A size that our own code computed into a tensor, and that is never negative.
inline Size countFrom(const Scalar &number) { return Size::max(number.size(), 0); }
/// `dividend / divisor`, required to be whole. The message may name the two with `{}`.
Size divideExactly(const Size &dividend, const Size &divisor, const Twine &message);

/// A tensor whose contents are yet to be written.
Tensor empty(ArrayRef<Size> shape, DType dtype);
Tensor full(ArrayRef<Size> shape, const Scalar &number);
inline Tensor zeros(ArrayRef<Size> shape, DType dtype) { return full(shape, Scalar(0).to(dtype)); }
Tensor concat(ArrayRef<Tensor> parts, int64_t axis);

// Elementwise, with NumPy's broadcasting and Scalar's types.
Tensor operator+(const Tensor &lhs, const Tensor &rhs);
Tensor operator-(const Tensor &lhs, const Tensor &rhs);
Tensor operator*(const Tensor &lhs, const Tensor &rhs);
Tensor operator/(const Tensor &lhs, const Tensor &rhs);
Tensor operator+(const Tensor &lhs, const Scalar &rhs);
Tensor operator*(const Tensor &lhs, const Scalar &rhs);
Tensor operator/(const Tensor &lhs, const Scalar &rhs);

} // namespace stickle::onnx
