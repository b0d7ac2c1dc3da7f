#include "import/onnx/ops/Axes.h"

namespace stickle::onnx {

Axes::Axes(std::optional<Scalars> list, int64_t rank, int64_t count) : rank(rank) {
  if (!list)
    list = llvm::to_vector_of<Scalar, 4>(llvm::seq(count));
  if (list->size() > rank)
    refuse("{0} axes are given for a tensor of rank {1}", list->size(), rank);
  for (const Scalar &given : *list) {
    require(given >= -rank && given < rank, "a tensor of rank {} has no axis {}",
            {rank, given.size()});
    Scalar axis = select(given < 0, given + rank, given);
    for (const Scalar &earlier : axes)
      require(earlier != axis, "axis {} is given twice", axis.size());
    axes.push_back(axis);
  }
}

Axes Axes::ofAnyLength(const Tensor &list, ArrayRef<Scalar> ifEmpty) {
  int64_t rank = ifEmpty.size();
  Size length = list.expectIntegers("axes").count();
  require(Scalar(length) <= rank, "{} axes are given for a tensor of rank {}", {length, rank});
  Tensor padded = list.flatten().pad(Size(0), rank - length, 0);
  Axes result({}, rank);
  for (auto [position, entry] : llvm::enumerate(padded.elements())) {
    Scalar given = entry.to(DType::Index), isListed = Scalar(length) > position;
    require(given >= -rank && given < rank, "a tensor of rank {} has no axis {}",
            {rank, given.size()});
    Scalar axis = select(given < 0, given + rank, given);
    for (const Scalar &earlier : result.axes)
      require(!isListed || earlier != axis, "axis {} is given twice", axis.size());
    Scalar unlisted = select(Scalar(length) == 0 && ifEmpty[position], position, rank);
    result.axes.push_back(select(isListed, axis, unlisted));
  }
  return result;
}

Axes Axes::expectCount(int64_t count) const {
  if (count < 0 || count > rank)
    refuse("the result's declared rank cannot come from this input's");
  Axes result({}, rank);
  result.axes.assign(count, 0);
  Scalar next = 0;
  for (int64_t axis : llvm::seq(rank)) {
    Scalar isListed = contains(axis);
    for (auto [position, entry] : llvm::enumerate(result.axes))
      entry = select(isListed && next == position, axis, entry);
    next = next + select(isListed, 1, 0);
  }
  require(next == count, "there are {} axes, but the result's declared rank needs {}",
          {next.size(), count});
  return result;
}

std::optional<SmallVector<int64_t>> Axes::constant() const {
  SmallVector<int64_t> fixed;
  for (const Scalar &axis : axes) {
    if (!axis.integer())
      return std::nullopt;
    fixed.push_back(*axis.integer());
  }
  return fixed;
}

Scalar Axes::contains(int64_t axis) const {
  Scalar found = truth(false);
  for (const Scalar &own : axes)
    found = found || own == axis;
  return found;
}

Scalars Axes::spread(ArrayRef<Scalar> values, Scalars others, StringRef role) const {
  if (values.size() != axes.size())
    refuse("there are {0} {1} for {2} axes", values.size(), role, axes.size());
  for (auto [position, entry] : llvm::enumerate(others))
    for (auto [axis, value] : llvm::zip_equal(axes, values))
      entry = select(axis == position, value, entry);
  return others;
}

Shape Axes::removeFrom(const Shape &shape) const {
  Scalars rest(rank - axes.size(), 1);
  Scalar next = 0;
  for (auto [axis, size] : llvm::enumerate(shape)) {
    Scalar isKept = !contains(axis);
    for (auto [position, entry] : llvm::enumerate(rest))
      entry = select(isKept && next == position, size, entry);
    next = next + select(isKept, 1, 0);
  }
  return llvm::map_to_vector<4>(rest, std::mem_fn(&Scalar::size));
}

Shape Axes::insertInto(const Shape &shape) const {
  Shape whole;
  Scalar next = 0;
  for (int64_t axis : llvm::seq(rank)) {
    Scalar isOld = !contains(axis), entry = 1;
    for (auto [position, size] : llvm::enumerate(shape))
      entry = select(isOld && next == position, size, entry);
    whole.push_back(entry.size());
    next = next + select(isOld, 1, 0);
  }
  return whole;
}

Shape Axes::around(const Shape &shape) const {
  Scalar outer = 1, length = 1, inner = 1, passed = truth(false);
  for (auto [axis, size] : llvm::enumerate(shape)) {
    inner = inner * select(passed, size, 1);
    passed = passed || contains(axis);
    outer = outer * select(passed, 1, size);
    length = select(contains(axis), size, length);
  }
  return {outer.size(), length.size(), inner.size()};
}

Scalars dimensionsOf(const Tensor &tensor) {
  return llvm::map_to_vector<4>(tensor.shape(), Scalar::dimension);
}

Shape checkedShape(ArrayRef<Scalar> sizes) {
  expectPossibleShape(Shape(sizes.size(), 1));
  return llvm::map_to_vector<4>(sizes, [](const Scalar &s) { return checkedSize(s, "a size"); });
}

} // namespace stickle::onnx
