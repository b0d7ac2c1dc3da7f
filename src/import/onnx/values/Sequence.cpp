#include "import/onnx/values/Sequence.h"

#include "import/onnx/values/ControlFlow.h"
#include "import/onnx/values/Iteration.h"

namespace stickle::onnx {
namespace {

Sequence::Kind kindOf(const Tensor &tensor) {
  auto type = nn::tensorType(tensor.shape(), tensor.dtype().type());
  return {tensor.dtype(), llvm::to_vector(type.getShape())};
}

/// The table's row for a tensor.
Tensor describe(const Size &offset, const Tensor &tensor) {
  Shape row = join({{offset}, tensor.shape()});
  return Tensor::of(llvm::to_vector_of<Scalar>(row)).unsqueeze(0);
}

/// `table` with `rows` in place of `count` of its own.
Tensor replaceRows(const Tensor &table, const Size &first, const Size &count, Tensors rows) {
  rows.insert(rows.begin(), table.sliceAxis(0, 0, first));
  rows.push_back(table.sliceAxis(0, first + count, table.dim(0) - first - count));
  return concat(rows, 0);
}

/// Finds a tensor of a list by halving it.
Tensor pick(ArrayRef<std::shared_ptr<const Tensor>> list, const Size &position) {
  if (list.size() == 1)
    return *list.front();
  size_t half = list.size() / 2;
  return branch(
      Scalar(position) < half, [&] { return Tensors{pick(list.take_front(half), position)}; },
      [&] { return Tensors{pick(list.drop_front(half), position - half)}; })[0];
}

} // namespace

std::optional<Sequence::Kind> Sequence::Kind::common(std::optional<Kind> one,
                                                     const std::optional<Kind> &other) {
  if (!one || !other)
    return one ? one : other;
  if (one->dtype != other->dtype || one->sizes.size() != other->sizes.size())
    refuse("a sequence that changes at run time must hold tensors of one type and rank");
  for (auto [size, own] : llvm::zip_equal(one->sizes, other->sizes))
    size = size == own ? size : ShapedType::kDynamic;
  return one;
}

Sequence::Sequence(ArrayRef<Tensor> tensors) {
  for (const Tensor &tensor : tensors)
    list.push_back(std::make_shared<Tensor>(tensor));
}

std::optional<Sequence::Kind> Sequence::kind() const {
  if (stored)
    return stored;
  std::optional<Kind> all;
  for (const Tensor &tensor : llvm::make_pointee_range(list))
    all = Kind::common(all, kindOf(tensor));
  return all;
}

Tensors Sequence::parts(const Kind &kind) const {
  if (stored)
    return tensors;
  Tensors elements{empty({0}, kind.dtype)};
  Tensors rows{empty({0, 1 + kind.sizes.size()}, DType::Int64)};
  Size used;
  for (const Tensor &tensor : llvm::make_pointee_range(list)) {
    elements.push_back(tensor.flatten());
    rows.push_back(describe(used, tensor));
    used += tensor.count();
  }
  return {concat(elements, 0), Tensor::scalar(used), concat(rows, 0)};
}

Tensor Sequence::at(const Size &position) const {
  if (!stored)
    return position.constant() ? *list[*position.constant()] : pick(list, position);
  auto entry = [&](size_t column) { return countFrom(tensors[Table].at({position, column})); };
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(stored->sizes))
    shape.push_back(ShapedType::isDynamic(size) ? entry(1 + axis) : size);
  return tensors[Elements].sliceAxis(0, entry(0), nn::product(shape)).reshape(shape);
}

Sequence Sequence::insert(const Size &position, const Tensor &tensor) const {
  if (!stored && position.constant() && list.size() < kMaxListLength) {
    Sequence longer = *this;
    longer.list.insert(longer.list.begin() + *position.constant(),
                       std::make_shared<Tensor>(tensor));
    return longer;
  }
  Kind wider = *Kind::common(kind(), kindOf(tensor));
  Tensors old = parts(wider);
  Size used = countFrom(old[Used].item()), needed = used + tensor.count();
  auto doubled = [&] { return Tensors{empty(2 * needed, wider.dtype).with(0, 0, old[Elements])}; };
  Tensor roomy = branch(
      Scalar(needed) <= old[Elements].count(), [&] { return Tensors{old[Elements]}; }, doubled)[0];
  return {{roomy.with(0, used, tensor.flatten()), Tensor::scalar(needed),
           replaceRows(old[Table], position, 0, {describe(used, tensor)})},
          wider};
}

Sequence Sequence::erase(const Size &position) const {
  if (!stored && position.constant()) {
    Sequence shorter = *this;
    shorter.list.erase(shorter.list.begin() + *position.constant());
    return shorter;
  }
  Tensors rest = parts(*kind());
  rest[Table] = replaceRows(rest[Table], position, 1, {});
  return {rest, *kind()};
}

Tensor Sequence::concatenate(int64_t axis, bool isNewAxis) const {
  auto piece = [&](const Size &position) {
    return isNewAxis ? at(position).unsqueeze(axis) : at(position);
  };
  if (!stored)
    return concat(llvm::map_to_vector(llvm::seq<int64_t>(list.size()), piece), axis);

  Tensor first = piece(0);
  axis = first.axis(axis);
  Shape shape = first.shape();
  shape[axis] = shape[axis].constant()
                    ? shape[axis] * length()
                    : countFrom(sum(tensors[Table].sliceAxis(1, 1 + axis, 1), 0).item());
  auto append = [&](const Size &position, const Tensors &states) {
    Tensor next = piece(position);
    Shape expected = shape;
    expected[axis] = next.dim(axis);
    Size offset = countFrom(states[1].item());
    return Step{{states[0].with(axis, offset, next.expectShape(expected, "a part")),
                 Tensor::scalar(offset + next.dim(axis))}};
  };
  return repeat(length(), {empty(shape, first.dtype()), Tensor::scalar(0)}, append)[0];
}

} // namespace stickle::onnx
