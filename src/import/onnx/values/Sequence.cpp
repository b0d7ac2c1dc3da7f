#include "import/onnx/values/Sequence.h"

#include "import/onnx/values/ControlFlow.h"
#include "import/onnx/values/Iteration.h"
#include "import/onnx/values/Loops.h"
#include "runtime/include/stickle.h"

namespace stickle::onnx {
namespace {

/// The table's row for a tensor.
Tensor describe(const Size &offset, const Tensor &tensor, const Sequence::Kind &kind) {
  if (tensor.rank() > kind.width())
    refuse("in a sequence of several ranks, none can be above {0}", kind.width());
  Shape row = join({{offset}, tensor.shape(), Shape(kind.width() - tensor.rank(), -1)});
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

Sequence::Kind Sequence::Kind::of(const Tensor &tensor) {
  auto type = nn::tensorType(tensor.shape(), tensor.dtype().type());
  return {tensor.dtype(), llvm::to_vector(type.getShape())};
}

int64_t Sequence::Kind::width() const { return sizes ? std::ssize(*sizes) : STICKLE_MAX_RANK; }

std::optional<Sequence::Kind> Sequence::Kind::common(std::optional<Kind> one,
                                                     const std::optional<Kind> &other) {
  if (!one || !other)
    return one ? one : other;
  if (one->dtype != other->dtype)
    refuse("a sequence cannot hold both {0} and {1}", one->dtype.name(), other->dtype.name());
  if (!one->sizes || !other->sizes || one->width() != other->width())
    return Kind{one->dtype};
  for (auto [size, own] : llvm::zip_equal(*one->sizes, *other->sizes))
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
    all = Kind::common(all, Kind::of(tensor));
  return all;
}

Tensors Sequence::parts(const Kind &kind) const {
  if (stored && stored->width() > kind.width())
    refuse("in a sequence of several ranks, none can be above {0}", kind.width());
  if (stored)
    return {tensors[Elements], tensors[Used],
            tensors[Table].pad({0, 0}, {0, kind.width() - stored->width()}, -1)};
  Tensors elements{empty({0}, kind.dtype)};
  Tensors rows{empty({0, 1 + kind.width()}, DType::Int64)};
  Size used;
  for (const Tensor &tensor : llvm::make_pointee_range(list)) {
    elements.push_back(tensor.flatten());
    rows.push_back(describe(used, tensor, kind));
    used += tensor.count();
  }
  return {concat(elements, 0), Tensor::scalar(used), concat(rows, 0)};
}

std::pair<Tensor, Tensor> Sequence::flatten(const Kind &kind) const {
  Tensors all = parts(kind);
  Tensor shapes = all[Table].sliceAxis(1, 1, kind.width());
  if (!stored)
    return {all[Elements], shapes};
  auto multiply = [](const Scalar &count, const Scalar &size) { return count * abs(size); };
  Tensor counts = reduce(shapes, 1, Scalar(1).to(DType::Int64), multiply).flatten();
  Tensor elements =
      update(empty(countFrom(sum(counts, 0).item()), kind.dtype), [&](const Buffer &out) {
        accumulate(length(), {0}, [&](const Scalar &row, const Scalars &done) {
          Size count = counts.at(row).size(), offset = all[Table].at({row, 0}).size();
          forEach(count, [&](const Scalar &place) {
            out.set(done[0] + place, all[Elements].at(offset + place));
          });
          return Scalars{done[0] + count};
        });
      });
  return {elements, shapes};
}

Tensor Sequence::at(const Size &position) const {
  if (!stored)
    return position.constant() ? *list[*position.constant()] : pick(list, position);
  if (!stored->sizes)
    refuse("the sequence's tensors must have one rank that is known at compile time; for an "
           "input, give their shape with --shape, in which a size may be ?");
  auto entry = [&](size_t column) { return countFrom(tensors[Table].at({position, column})); };
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(*stored->sizes))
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
  Kind wider = *Kind::common(kind(), Kind::of(tensor));
  Tensors old = parts(wider);
  Size used = countFrom(old[Used].item()), needed = used + tensor.count();
  auto doubled = [&] { return Tensors{empty(2 * needed, wider.dtype).with(0, 0, old[Elements])}; };
  Tensor roomy = branch(
      Scalar(needed) <= old[Elements].count(), [&] { return Tensors{old[Elements]}; }, doubled)[0];
  return {{roomy.with(0, used, tensor.flatten()), Tensor::scalar(needed),
           replaceRows(old[Table], position, 0, {describe(used, tensor, wider)})},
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
