#include "import/onnx/values/Tensor.h"

#include "import/onnx/values/Iteration.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

namespace stickle::onnx {
namespace {

Shape replaceAxes(ArrayRef<Size> shape, int64_t first, int64_t count, ArrayRef<Size> parts) {
  return join(
      {Shape(shape.take_front(first)), Shape(parts), Shape(shape.drop_front(first + count))});
}

/// Whether to move a tensor's elements now, rather than build an op that does.
bool isWorthResolving(const Tensor &tensor) {
  return tensor.isKnown() && tensor.count().constant() <= kMaxKnownElements;
}

} // namespace

Shape toShape(ArrayRef<int64_t> sizes) { return Shape(sizes.begin(), sizes.end()); }

Size checkedSize(const Scalar &number, StringRef role) {
  Size size = number.size();
  if (number.isKnownNonNegative())
    return size;
  require(Scalar(size) >= 0 && Scalar(size) <= kMaxElements, role + " cannot be {}", size);
  return Size::max(size, 0);
}

Size divideExactly(const Size &dividend, const Size &divisor, const Twine &message) {
  Size quotient = dividend.floorDiv(divisor);
  require(Scalar(divisor) > 0 && Scalar(quotient * divisor) == dividend, message,
          {dividend, divisor});
  return quotient;
}

Tensor::Tensor(Value value, DType dtype) : ir(value), type(dtype), sizes(nn::shapeOf(value)) {
  expectPossibleShape(sizes);
  DenseElementsAttr constant;
  if (count() == 0 && cast<ShapedType>(value.getType()).hasStaticShape()) {
    known = std::make_shared<Scalars>();
  } else if (matchPattern(value, m_Constant(&constant))) {
    auto read = [&](Attribute number) { return Scalar(cast<TypedAttr>(number), dtype); };
    known =
        std::make_shared<Scalars>(llvm::map_to_vector<4>(constant.getValues<Attribute>(), read));
  }
}

Tensor::Tensor(Value value, DType dtype, ArrayRef<Size> shape)
    : ir(value), type(dtype), sizes(shape) {
  expectPossibleShape(shape);
  if (count() == 0 && nn::tensorType(shape, dtype.type()).hasStaticShape())
    *this = of({}, dtype, shape);
  else if (value.getType() != nn::tensorType(shape, dtype.type()) || nn::shapeOf(value) != sizes)
    ir = nn::reshape(builder(), value, shape);
}

Tensor Tensor::of(ArrayRef<Scalar> elements, DType dtype, ArrayRef<Size> shape) {
  expectPossibleShape(shape);
  auto known = std::make_shared<Scalars>();
  SmallVector<Attribute> constants;
  for (const Scalar &number : elements)
    constants.push_back(known->emplace_back(number.to(dtype)).attribute());

  Tensor tensor;
  RankedTensorType type = nn::tensorType(shape, dtype.type());
  if (elements.empty())
    tensor.ir = nn::empty(builder(), shape, dtype.type());
  else if (llvm::is_contained(constants, Attribute()))
    tensor.ir = tensor::FromElementsOp::create(
        builder(), type, llvm::map_to_vector(*known, std::mem_fn(&Scalar::value)));
  else
    tensor.ir = arith::ConstantOp::create(builder(), DenseElementsAttr::get(type, constants));
  tensor.type = dtype;
  tensor.sizes.assign(shape.begin(), shape.end());
  tensor.known = std::move(known);
  return tensor;
}

Size Tensor::count(ArrayRef<int64_t> axes) const {
  Size count = 1;
  for (int64_t axis : axes)
    count *= dim(axis);
  return count;
}

int64_t Tensor::axis(int64_t axis) const {
  if (axis < -rank() || axis >= rank())
    refuse("a tensor of rank {0} has no axis {1}", rank(), axis);
  return axis < 0 ? axis + rank() : axis;
}

Shape Tensor::dims(int64_t first, std::optional<int64_t> last) const {
  auto boundary = [&](int64_t index) { return index == rank() ? index : axis(index); };
  int64_t begin = boundary(first), end = boundary(last.value_or(rank()));
  return Shape(ArrayRef(sizes).slice(begin, std::max(begin, end) - begin));
}

const Tensor &Tensor::expectRank(int64_t wanted, StringRef role) const {
  if (rank() != wanted)
    refuse("{0} must have rank {1}, not {2}", role, wanted, rank());
  return *this;
}

const Tensor &Tensor::expectRankAtLeast(int64_t wanted, StringRef role) const {
  if (rank() < wanted)
    refuse("{0} must have rank {1} or more, not {2}", role, wanted, rank());
  return *this;
}

const Tensor &Tensor::expectIntegers(StringRef role) const {
  if (!type.isInteger())
    refuse("{0} must be integers, not {1}", role, type.name());
  return *this;
}

const Tensor &Tensor::expectFloats(StringRef role) const {
  if (!type.isFloat())
    refuse("{0} must be floats, not {1}", role, type.name());
  return *this;
}

Tensor Tensor::expectShape(ArrayRef<Size> wanted, StringRef role) const {
  expectRank(wanted.size(), role);
  for (auto [index, own, other] : llvm::enumerate(sizes, wanted))
    require(Scalar(own) == other, "axis " + Twine(index) + " of " + role + " has size {}, not {}",
            {own, other});
  return reshape(wanted);
}

Tensor Tensor::expectDim(int64_t index, const Size &wanted, StringRef role) const {
  return expectShape(replaceAxes(sizes, axis(index), 1, wanted), role);
}

int64_t Tensor::fixedDim(int64_t index, StringRef role) const {
  if (!dim(index).constant())
    refuse("the size of axis {0} of {1} must be known at compile time", axis(index), role);
  return *dim(index).constant();
}

Scalar Tensor::at(ArrayRef<Scalar> indices) const {
  // No loop that reads an empty tensor ever runs.
  if (count() == 0)
    return Scalar(0).to(type);
  if (auto fill = ir.getDefiningOp<linalg::FillOp>();
      fill && matchPattern(fill.value(), m_Constant()))
    return {fill.value(), type};
  Shape positions = llvm::map_to_vector<4>(indices, std::mem_fn(&Scalar::size));
  if (known) {
    std::optional<int64_t> position =
        known->size() == 1 ? 0 : nn::linearize(positions, sizes).constant();
    if (position && uint64_t(*position) < known->size())
      return (*known)[*position];
  }
  auto built = llvm::map_to_vector(positions, [](const Size &i) { return i.build(builder()); });
  return {tensor::ExtractOp::create(builder(), ir, built).getResult(), type};
}

Scalars Tensor::elements() const {
  if (known)
    return *known;
  constexpr int64_t kMaxListed = 4096;
  std::optional<int64_t> length = count().constant();
  if (!length || *length > kMaxListed)
    refuse("the length of a list of sizes, axes or the like must be known at compile time, and at "
           "most {0}",
           kMaxListed);
  Scalars all;
  for (int64_t position : llvm::seq(*length))
    all.push_back(at(llvm::to_vector_of<Scalar>(nn::delinearize(position, sizes))));
  return all;
}

Scalar Tensor::item() const {
  require(Scalar(count()) == 1, "expected a single number, but found {}", count());
  return at(Scalars(rank(), 0));
}

std::optional<SmallVector<int64_t>> Tensor::integers() const {
  if (!known || !llvm::all_of(*known, [](const Scalar &e) { return e.integer().has_value(); }))
    return std::nullopt;
  return llvm::to_vector(llvm::map_range(*known, [](const Scalar &e) { return *e.integer(); }));
}

Tensor Tensor::to(DType dtype) const {
  if (dtype == type)
    return *this;
  return map(*this, [&](const Scalar &number) { return number.to(dtype); });
}

Tensor Tensor::reshape(ArrayRef<Size> shape) const {
  if (ArrayRef(sizes) == shape)
    return *this;
  // Sizes that are chosen at run time can turn out to have no right choice.
  std::optional<int64_t> own = count().constant(), wanted = nn::product(shape).constant();
  if (own && wanted && own != wanted)
    refuse("cannot arrange {0} elements in a shape that holds {1}", *own, *wanted);
  if (known && nn::tensorType(shape, type.type()).hasStaticShape())
    return of(*known, type, shape);
  return {ir, type, shape};
}

Tensor Tensor::reshapeChecked(ArrayRef<Size> shape) const {
  expectPossibleShape(shape);
  Size wanted = nn::product(shape);
  if (wanted != count()) {
    // Sizes that are data could wrap around to the right number.
    Scalar magnitude = Scalar(1).to(DType::Float64);
    for (const Size &size : shape)
      magnitude = magnitude * size;
    require(magnitude <= kMaxElements, "the shape has more than 2^48 elements");
  }
  require(Scalar(count()) == wanted, "cannot arrange {} elements in a shape that holds {}",
          {count(), wanted});
  return reshape(shape);
}

Tensor Tensor::restate(function_ref<Size(const Size &)> rewrite) const {
  if (!known)
    return reshape(llvm::map_to_vector(sizes, rewrite));
  Scalars numbers = *known;
  bool changed = false;
  for (Scalar &number : numbers) {
    if (!number.expression())
      continue;
    if (Size equal = rewrite(number.size()); equal != number.size()) {
      number = number.isKnownNonNegative() ? Scalar::dimension(equal) : equal;
      changed = true;
    }
  }
  return changed ? of(numbers, type, sizes) : *this;
}

Tensor Tensor::flattenAt(int64_t axis) const {
  return reshape({nn::product(dims(0, axis)), nn::product(dims(axis))});
}

Tensor Tensor::splitAxis(int64_t index, ArrayRef<Size> parts) const {
  return reshape(replaceAxes(sizes, axis(index), 1, parts));
}

Tensor Tensor::mergeAxes(int64_t first, int64_t count) const {
  first = axis(first);
  return reshape(replaceAxes(sizes, first, count, nn::product(dims(first, first + count))));
}

Tensor Tensor::unsqueeze(int64_t position) const {
  if (position < -rank() - 1 || position > rank())
    refuse("a tensor of rank {0} has no axis {1}", rank() + 1, position);
  return reshape(replaceAxes(sizes, position < 0 ? position + rank() + 1 : position, 0, Size(1)));
}

Tensor Tensor::alignAt(int64_t first, int64_t rank) const {
  if (first < 0 || first > rank - this->rank())
    refuse("{0} axes from axis {1} on do not fit in rank {2}", this->rank(), first, rank);
  return reshape(join({sizes, Shape(rank - first - this->rank(), 1)}));
}

Tensor Tensor::transpose(ArrayRef<int64_t> permutation) const {
  if (permutation.size() != sizes.size() ||
      !std::ranges::is_permutation(permutation, llvm::to_vector(llvm::seq(rank()))))
    refuse("[{0}] is not a permutation of {1} axes",
           llvm::make_range(permutation.begin(), permutation.end()), rank());
  if (isIdentityPermutation(permutation))
    return *this;
  Subscripts read = applyPermutation(loopRange(0, rank()), invertPermutationVector(permutation));
  return rearrange(applyPermutation(ArrayRef(sizes), permutation), {*this, read});
}

Tensor Tensor::moveAxis(int64_t from, int64_t to) const {
  SmallVector<int64_t> order = llvm::to_vector(llvm::seq(rank()));
  order.erase(order.begin() + axis(from));
  order.insert(order.begin() + axis(to), axis(from));
  return transpose(order);
}

Tensor Tensor::slice(ArrayRef<Size> offsets, ArrayRef<Size> shape, ArrayRef<Size> strides) const {
  Shape steps = strides.empty() ? Shape(rank(), 1) : Shape(strides);
  bool forwards = llvm::all_of(steps, [](const Size &step) { return step.constant() > 0; });
  if (forwards && ArrayRef(sizes) == shape)
    return *this;
  if (nn::product(shape) == 0)
    return empty(shape, type);
  if (forwards && !isWorthResolving(*this))
    return {nn::slice(builder(), ir, offsets, shape, steps), type, shape};
  return generate(shape, [&](Scalars indices) {
    for (auto [index, offset, step] : llvm::zip_equal(indices, offsets, steps))
      index = index * step + offset;
    return at(indices);
  });
}

Tensor Tensor::sliceAxis(int64_t index, const Size &offset, const Size &size) const {
  return slice(replaceAxes(Shape(rank(), 0), axis(index), 1, offset),
               replaceAxes(sizes, axis(index), 1, size));
}

Tensor Tensor::with(int64_t index, const Size &offset, const Tensor &piece) const {
  if (piece.count() == 0 || count() == 0)
    return *this;
  Shape offsets = replaceAxes(Shape(rank(), 0), axis(index), 1, offset);
  return {nn::insertSlice(builder(), piece.value(), ir, offsets), type, sizes};
}

Tensors Tensor::split(int64_t index, ArrayRef<Size> parts) const {
  Size total = std::accumulate(parts.begin(), parts.end(), Size()), offset;
  require(Scalar(total) == dim(index), "the parts add up to {}, not {}", {total, dim(index)});
  for (const Size &size : parts)
    expectPossibleShape(size);
  Tensors pieces;
  for (const Size &size : parts) {
    pieces.push_back(sliceAxis(index, offset, size));
    offset += size;
  }
  return pieces;
}

Tensor Tensor::pad(ArrayRef<Size> low, ArrayRef<Size> high, const Scalar &filler) const {
  Shape before, after, padded, offsets, result;
  for (auto [size, first, last] : llvm::zip_equal(sizes, low, high)) {
    require(Scalar(first + size + last) >= 0, "the pads remove more than the {} elements there are",
            size);
    before.push_back(Size::max(first, 0));
    after.push_back(Size::max(last, 0));
    padded.push_back(before.back() + size + after.back());
    offsets.push_back(before.back() - first);
    result.push_back(first + size + last);
  }
  expectPossibleShape(padded);
  expectPossibleShape(result);
  if (count() == 0)
    return full(result, filler.to(type));
  if (isWorthResolving(*this) && type.isInteger() && rank() == 1)
    return concat({full(before, filler.to(type)), *this, full(after, filler.to(type))}, 0)
        .slice(offsets, result);
  Value grown =
      padded == sizes ? ir : nn::pad(builder(), ir, before, after, filler.to(type).value());
  return Tensor(grown, type, padded).slice(offsets, result);
}

Tensor Tensor::broadcastTo(ArrayRef<Size> shape) const {
  if (ArrayRef(sizes) == shape)
    return *this;
  Operand source = broadcastOperand(*this, shape);
  if (known && known->size() == 1)
    return full(shape, known->front());
  if (source.tensor.count() == nn::product(shape))
    return source.tensor.reshape(shape);
  return rearrange(shape, source);
}

Tensor empty(ArrayRef<Size> shape, DType dtype) {
  expectPossibleShape(shape);
  return {nn::empty(builder(), shape, dtype.type()), dtype, shape};
}

Tensor full(ArrayRef<Size> shape, const Scalar &number) {
  expectPossibleShape(shape);
  DType dtype = number.dtype().stored();
  if (isWorthComputing(shape, dtype))
    return Tensor::of(Scalars(*nn::product(shape).constant(), number), dtype, shape);
  return {nn::fill(builder(), shape, number.to(dtype).value()), dtype, shape};
}

Tensor concat(ArrayRef<Tensor> parts, int64_t axis) {
  const Tensor &first = parts.front();
  axis = first.axis(axis);
  Shape shape = first.shape();
  shape[axis] = 0;
  for (auto [position, part] : llvm::enumerate(parts)) {
    if (part.dtype() != first.dtype())
      refuse("cannot join {0} with {1}", first.dtype().name(), part.dtype().name());
    part.expectRank(first.rank(), "each part");
    for (auto [index, size, own] : llvm::enumerate(shape, part.shape()))
      size = index == axis ? size + own : own.constant() && !size.constant() ? own : size;
    if (constexpr size_t kPeriod = 64; position % kPeriod == kPeriod - 1)
      shape[axis] = nameIfLong(builder(), shape[axis]).value_or(shape[axis]);
  }
  Tensors filled;
  for (const Tensor &part : parts)
    if (part.dim(axis) != 0)
      filled.push_back(part.expectShape(replaceAxes(shape, axis, 1, part.dim(axis)), "a part"));
  if (nn::product(shape) == 0)
    return empty(shape, first.dtype());
  if (filled.size() == 1)
    return filled.front();

  // A list of sizes keeps its known entries even if others are computed at run time.
  bool isList = first.rank() == 1 && llvm::any_of(filled, std::mem_fn(&Tensor::isKnown));
  if (isWorthComputing(shape, first.dtype()) &&
      (isList || llvm::all_of(filled, std::mem_fn(&Tensor::isKnown)))) {
    auto pieces = llvm::map_to_vector(filled, std::mem_fn(&Tensor::elements));
    size_t rows = *nn::product(ArrayRef(shape).take_front(axis)).constant();
    Scalars all;
    for (size_t row : llvm::seq(rows))
      for (ArrayRef<Scalar> piece : pieces)
        llvm::append_range(all, piece.slice(row * piece.size() / rows, piece.size() / rows));
    return Tensor::of(all, first.dtype(), shape);
  }
  expectPossibleShape(shape);
  auto values = llvm::map_to_vector(filled, std::mem_fn(&Tensor::value));
  return {nn::concat(builder(), values, axis), first.dtype(), shape};
}

Tensor operator+(const Tensor &lhs, const Tensor &rhs) { return map(lhs, rhs, std::plus()); }
Tensor operator-(const Tensor &lhs, const Tensor &rhs) { return map(lhs, rhs, std::minus()); }
Tensor operator*(const Tensor &lhs, const Tensor &rhs) { return map(lhs, rhs, std::multiplies()); }
Tensor operator/(const Tensor &lhs, const Tensor &rhs) { return map(lhs, rhs, std::divides()); }

Tensor operator+(const Tensor &lhs, const Scalar &rhs) {
  return map(lhs, [&](const Scalar &number) { return number + rhs; });
}

Tensor operator*(const Tensor &lhs, const Scalar &rhs) {
  return rhs.real() == 1 ? lhs : map(lhs, [&](const Scalar &number) { return number * rhs; });
}

Tensor operator/(const Tensor &lhs, const Scalar &rhs) {
  return map(lhs, [&](const Scalar &number) { return number / rhs; });
}

} // namespace stickle::onnx
