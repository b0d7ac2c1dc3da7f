#include "import/onnx/ops/Indexing.h"

#include "dialect/state/Ops.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Updates.h"
#include "ir/Generics.h"

namespace stickle::onnx {
namespace {

/// Requires the shape of GatherElements' or ScatterElements' indices to lie within the data's.
void requireElementShape(const Tensor &data, const Tensor &indices, int64_t axis) {
  indices.expectRank(data.rank(), "the indices");
  for (auto [other, own, size] : llvm::enumerate(indices.shape(), data.shape()))
    if (other != axis)
      require(Scalar(own) <= size, "axis {} of the indices has size {}, but the data's has {}",
              {other, own, size});
}

/// Requires the last axis of `indices` to hold coordinates in `data` from axis `first` on.
int64_t requireCoordinates(const Tensor &data, const Tensor &indices, int64_t first) {
  int64_t depth = indices.expectRankAtLeast(first + 1, "the indices").fixedDim(-1, "the indices");
  data.expectRankAtLeast(first + depth, "the data");
  for (int64_t axis : llvm::seq(depth))
    requireIndices(indices.sliceAxis(-1, axis, 1), data.dim(first + axis));
  return depth;
}

/// The place in `data` for an element of GatherND's result.
Scalars locate(const Tensor &data, const Tensor &indices, int64_t batchRank, ArrayRef<Scalar> at) {
  Scalars place(at.take_front(batchRank)), entry(at.take_front(indices.rank() - 1));
  entry.emplace_back();
  for (int64_t axis : llvm::seq(*indices.dim(-1).constant())) {
    entry.back() = axis;
    place.push_back(toPosition(indices.at(entry), data.dim(batchRank + axis)));
  }
  llvm::append_range(place, at.drop_front(indices.rank() - 1));
  return place;
}

Tensor gatherElements(Node &node) {
  Tensor data = node[0], indices = node[1];
  int64_t axis = data.axis(node.integer("axis", 0));
  requireElementShape(data, indices, axis);
  requireIndices(indices, data.dim(axis));
  return mapWithIndices(indices, [&](X index, Scalars place) {
    place[axis] = toPosition(index, data.dim(axis));
    return data.at(place);
  });
}

Tensor gatherND(Node &node) {
  Tensor data = node[0], indices = node[1];
  int64_t batchRank = data.axis(node.integer("batch_dims", 0));
  int64_t depth = requireCoordinates(data, indices, batchRank);
  for (int64_t axis : llvm::seq(batchRank))
    indices = indices.expectDim(axis, data.dim(axis), "the indices");
  return generate(join({indices.dims(0, -1), data.dims(batchRank + depth)}),
                  [&](const Scalars &at) { return data.at(locate(data, indices, batchRank, at)); });
}

/// Writes each of `updates` to its place in a copy of `data`.
Tensor scatter(Node &node, const Tensor &data, const Updates &updates) {
  constexpr StringRef kReductions[] = {"none", "add", "mul", "max", "min", "mean"};
  StringRef reduction = node.choice("reduction", ArrayRef(kReductions).drop_back(node.opset < 29));
  if (reduction == "mean")
    return updates.averageInto(data);
  return updates.applyTo(data, [&](X old, X fresh, const Scalars &) {
    if (reduction == "none")
      return fresh;
    if (reduction == "add" && !old.dtype().isBool())
      return old + fresh;
    if (reduction == "mul")
      return old * fresh;
    return reduction == "min" ? min(old, fresh) : max(old, fresh);
  });
}

/// What `tensor` repeats along its last axis, with that axis of size 1. Null if it does not.
Tensor findRepeatedColumn(const Tensor &tensor) {
  auto copy = tensor.value().getDefiningOp<linalg::GenericOp>();
  if (!copy || !nn::isCopy(copy) || !nn::resultMapOf(copy).isIdentity())
    return {};
  AffineMap read = copy.getIndexingMapsArray().front();
  if (read.isFunctionOfDim(tensor.rank() - 1))
    return {};
  Tensor source(copy.getInputs().front(), tensor.dtype());
  return rearrange(join({tensor.dims(0, -1), {1}}), {source, Subscripts(read.getResults())});
}

Tensor scatterElements(Node &node) {
  Tensor data = node[0], indices = node[1];
  int64_t axis = data.axis(node.integer("axis", 0));
  requireElementShape(data, indices, axis);
  Tensor values = node[2].expectShape(indices.shape(), "the updates");
  // PyTorch has to expand an index over its row, as in the messages of a graph network.
  Tensor column = axis + 1 < data.rank() ? findRepeatedColumn(indices) : Tensor();
  if (column)
    indices = column;
  requireIndices(indices, data.dim(axis));
  auto positionOf = [&](const Scalars &at) { return toPosition(indices.at(at), data.dim(axis)); };
  return scatter(node, data, {values, axis, positionOf, /*movesRows=*/bool(column)});
}

Tensor scatterND(Node &node) {
  Tensor data = node[0];
  int64_t depth = requireCoordinates(data, node[1], 0);
  Tensor values = node[2].expectShape(join({node[1].dims(0, -1), data.dims(depth)}), "the updates");
  Tensor indices = node[1].flattenAt(-1);
  auto rowOf = [&](const Scalars &at) {
    Scalar row = 0;
    for (int64_t axis : llvm::seq(depth))
      row = row * data.dim(axis) + toPosition(indices.at({at[0], axis}), data.dim(axis));
    return row;
  };
  Updates rows{values.flattenAt(node[1].rank() - 1), /*axis=*/0, rowOf, /*movesRows=*/true};
  return scatter(node, data.flattenAt(depth), rows).reshape(data.shape());
}

Tensor tensorScatter(Node &node) {
  Tensor cache = node[0].expectRankAtLeast(2, "the cache");
  int64_t axis = cache.axis(node.integer("axis", -2));
  if (axis == 0)
    refuse("axis 0 counts the sequences, so it cannot count their entries");
  Size capacity = cache.dim(axis), length = node[1].dim(axis);
  Tensor starts = node.has(2) ? node[2].expectShape(cache.dim(0), "the write indices")
                              : zeros(cache.dim(0), DType::Int64);
  bool wraps = node.choice("mode", {"linear", "circular"}) == "circular";
  require(Scalar(length) <= capacity, "{} new entries do not fit in {}", {length, capacity});
  if (!wraps)
    requireWithin(starts, 0, capacity - length, "write index");
  return writeEntries(cache, node[1], axis, capacity, starts);
}

Tensor oneHot(Node &node) {
  Tensor indices = node[0].to(DType::Int64);
  Tensor values = node[2].expectShape({2}, "the values");
  Size depth = checkedSize(node[1].item().to(DType::Index), "the depth");
  Tensor column = indices.unsqueeze(node.integer("axis", -1));
  int64_t axis = column.axis(node.integer("axis", -1));
  Tensor classes = iota(depth).alignAt(axis, column.rank());
  Scalar off = values.at({0}), on = values.at({1});
  return map(column, classes, [&](const Scalar &index, const Scalar &own) {
    return select(index == own || (truth(node.opset >= 11) && index + depth == own), on, off);
  });
}

Tensor reverseSequence(Node &node) {
  Tensor input = node[0];
  int64_t batch = input.axis(node.integer("batch_axis", 1));
  int64_t time = input.axis(node.integer("time_axis", 0));
  Tensor lengths = node[1].expectShape(input.dim(batch), "the lengths");
  requireWithin(lengths, 0, input.dim(time), "length");
  return generate(input.shape(), [&](Scalars at) {
    Scalar length = min(lengths.at(at[batch]).size(), input.dim(time));
    at[time] = select(at[time] < length, length - 1 - at[time], at[time]);
    return input.at(at);
  });
}

} // namespace

void requireWithin(const Tensor &numbers, const Size &least, const Size &most, StringRef what) {
  numbers.expectIntegers("each " + what.str());
  auto check = [&](const Scalar &low, const Scalar &high) {
    require(low >= least && high <= most, what + " {} is outside the range [{}, {}]",
            {select(low < least, low, high).size(), least, most});
  };
  if (numbers.isKnown() && numbers.count().constant() <= kMaxKnownElements) {
    for (const Scalar &number : numbers.elements())
      check(number.to(DType::Index), number.to(DType::Index));
    return;
  }
  Scalars initial{Scalar::highest(DType::Int64), Scalar::lowest(DType::Int64)};
  Tensors range = iterate(reductionOver(numbers, axesFrom(numbers), initial), [](const Point &p) {
    Scalar number = p.elements[0].to(DType::Int64);
    return Scalars{min(p.totals[0], number), max(p.totals[1], number)};
  });
  check(range[0].item().size(), range[1].item().size());
}

void requireIndices(const Tensor &indices, const Size &size) {
  requireWithin(indices, 0 - size, size - 1, "index");
}

Scalar toPosition(const Scalar &index, const Size &size) {
  Scalar position = index.to(DType::Index);
  return clamp(select(position < 0, position + size, position), 0, size - 1);
}

Tensor gatherWith(ArrayRef<Size> source, const Tensor &indices, int64_t axis,
                  function_ref<Scalar(Scalars)> read) {
  requireIndices(indices, source[axis]);
  Shape shape =
      join({Shape(source.take_front(axis)), indices.shape(), Shape(source.drop_front(axis + 1))});
  LoopNest nest{shape, {{indices, loopRange(axis, indices.rank())}}, loopRange(0, shape.size())};
  return iterate(nest, [&](const Point &point) {
    ArrayRef<Scalar> at = point.indices;
    Scalars place(at.take_front(axis));
    place.push_back(toPosition(point.elements[0], source[axis]));
    llvm::append_range(place, at.drop_front(axis + indices.rank()));
    return Scalars{read(place)};
  })[0];
}

Tensor gather(const Tensor &data, const Tensor &indices, int64_t axis) {
  axis = data.axis(axis);
  if (!indices.isKnown() || indices.count() != 1)
    return gatherWith(data.shape(), indices, axis, [&](const Scalars &at) { return data.at(at); });
  requireIndices(indices, data.dim(axis));
  Scalar index = indices.item().to(DType::Index);
  return data.sliceAxis(axis, select(index < 0, index + data.dim(axis), index).size(), 1)
      .reshape(join({data.dims(0, axis), indices.shape(), data.dims(axis + 1)}));
}

Tensor writeEntries(const Tensor &cache, const Tensor &entries, int64_t axis, const Size &length,
                    const Tensor &starts, const Tensor &ends) {
  if (entries.dtype() != cache.dtype())
    refuse("a cache of {0} cannot hold {1}", cache.dtype().name(), entries.dtype().name());
  auto holding = [&](const Size &count) {
    return join({cache.dims(0, axis), {count}, cache.dims(axis + 1)});
  };
  auto places = [&](const Tensor &each) {
    return each ? each.expectIntegers("the places").to(DType::Int64).reshape({cache.dim(0)}).value()
                : Value();
  };
  Shape shape = holding(length);
  expectPossibleShape(shape);
  Value fresh = entries.expectShape(holding(entries.dim(axis)), "the update").value();
  SmallVector<Value> operands{length.build(builder()), places(starts), places(ends)};
  auto op = state::WriteEntriesOp::create(builder(), nn::tensorType(shape, cache.dtype().type()),
                                          cache.value(), fresh, axis, operands[0], operands[1],
                                          operands[2]);
  return {op.getResult(), cache.dtype(), shape};
}

const OperatorTable kIndexingOperators = {
    {"Gather", 1, [](Node &node) { return gather(node[0], node[1], node.integer("axis", 0)); }},
    {"GatherElements", 11, gatherElements},
    {"GatherND", 11, gatherND},
    {"OneHot", 9, oneHot},
    {"ReverseSequence", 10, reverseSequence},
    {"Scatter", 9, scatterElements},
    {"ScatterElements", 11, scatterElements},
    {"ScatterND", 11, scatterND},
    {"TensorScatter", 24, tensorScatter},
};

} // namespace stickle::onnx
