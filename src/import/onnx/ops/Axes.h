// Lists of axes, which may arrive at run time. The rank of every result is known even so. For a
// constant list, all the selecting here resolves at once.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

class Axes {
public:
  /// Requires each axis to exist, once. Without a list, the axes are the first `count`.
  Axes(std::optional<Scalars> list, int64_t rank, int64_t count);
  Axes(const Scalars &list, int64_t rank) : Axes(list, rank, 0) {}
  /// From a list whose length is dynamic. An empty one stands for the axes that `ifEmpty` flags,
  /// which has an entry for each axis.
  static Axes ofAnyLength(const Tensor &list, ArrayRef<Scalar> ifEmpty);
  /// Requires there to be `count` axes, which then is `size()`.
  Axes expectCount(int64_t count) const;

  size_t size() const { return axes.size(); }
  std::optional<SmallVector<int64_t>> constant() const;
  Scalar contains(int64_t axis) const;
  /// `others`, with the entry of each listed axis replaced by the corresponding one of `values`.
  Scalars spread(ArrayRef<Scalar> values, Scalars others, StringRef role) const;
  /// `shape` without these axes.
  Shape removeFrom(const Shape &shape) const;
  /// A shape that has 1 at these axes, and `shape` around them.
  Shape insertInto(const Shape &shape) const;

  /// For one axis: the number of elements before it, along it and after it.
  Shape around(const Shape &shape) const;

private:
  /// An entry that is `rank` stands for no axis, and only `ofAnyLength` makes such.
  Scalars axes;
  int64_t rank;
};

Scalars dimensionsOf(const Tensor &tensor);
/// Requires each to be a valid size.
Shape checkedShape(ArrayRef<Scalar> sizes);

} // namespace stickle::onnx
