// Operators that sort, or whose results' sizes depend on the data. runtime/numeric finds the
// positions, and generated code takes the elements.
#include "import/NumberType.h"
#include "import/onnx/ops/Axes.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/values/Loops.h"
#include "import/onnx/values/RuntimeTensors.h"
#include "import/onnx/values/Strings.h"

namespace stickle::onnx {
namespace {

/// The coordinates at which bools are true, with a row for each axis. There is at least one axis.
Tensor placesOf(const Tensor &flags) {
  if (std::optional<Integers> known = flags.integers()) {
    Scalars coordinates;
    for (int64_t axis : axesFrom(flags))
      for (auto [position, flag] : llvm::enumerate(*known))
        if (flag)
          coordinates.push_back(nn::delinearize(position, flags.shape())[axis]);
    return Tensor::of(coordinates, DType::Int64, {flags.rank(), coordinates.size() / flags.rank()});
  }
  Size blocks = flags.count().ceilDiv(runtime::kFlagsPerBlock);
  Result before(blocks + 1, DType::Int64);
  STICKLE_RUNTIME(stickleComputeTrueCounts)
      .call(builder(), kAnyAlignment, {flags.count(), in<bool>(flags), before});
  Result places({flags.rank(), countFrom(before.tensor().at(Scalar(blocks)))}, DType::Int64);
  STICKLE_RUNTIME(stickleComputeTruePlaces)
      .call(builder(), kAnyAlignment,
            {flags.count(), flags.rank(), in(Tensor::of(dimensionsOf(flags))), in<bool>(flags),
             in(before.tensor()), places});
  return places.tensor();
}

/// Takes `data`'s slices at positions that are known to be in range.
Tensor take(const Tensor &data, const Tensor &positions, int64_t axis) {
  Shape shape = data.shape();
  shape[axis] = positions.count();
  return generate(shape, [&](Scalars at) {
    at[axis] = positions.at(at[axis]);
    return data.at(at);
  });
}

/// Numbers of a type that the runtime takes, in the same order as these.
Tensor comparable(const Tensor &numbers) {
  DType dtype = numbers.dtype();
  if (dtype.isFloat())
    return numbers.promoted();
  if (dtype == DType::UInt64)
    return map(numbers, [](X x) { return x.to(DType::Int64) ^ Scalar::lowest(DType::Int64); });
  return numbers.to(dtype.bits() < 32 || dtype == DType::Int32 ? DType::Int32 : DType::Int64);
}

Tensor nonZero(Node &node) {
  Tensor flags = node[0].to(DType::Bool);
  return placesOf(flags.rank() == 0 ? flags.flatten() : flags).sliceAxis(0, 0, flags.rank());
}

Tensor compress(Node &node) {
  Tensor input = node.hasAttribute("axis") ? node[0] : node[0].flatten();
  int64_t axis = input.axis(node.integer("axis", 0));
  Tensor flags = node[1].expectRank(1, "the condition").to(DType::Bool);
  flags = flags.sliceAxis(0, 0, Size::min(flags.count(), input.dim(axis)));
  return take(input, placesOf(flags).flatten(), axis);
}

Tensors topK(Node &node) {
  node.ignore({"sorted"});
  int64_t axis = node[0].axis(node.integer("axis", -1));
  Tensor input = node[0].moveAxis(axis, -1), rows = input.flattenAt(-1), keys = comparable(rows);
  Size k = checkedSize(node.opset < 10 ? node.integer("k") : node[1].item(), "k");
  require(Scalar(k) <= rows.dim(1), "k is {}, but the axis has {} elements", {k, rows.dim(1)});
  Result positions({rows.dim(0), k}, DType::Int64);
  STICKLE_RUNTIME(stickleComputeTopK)
      .call(builder(), kAnyAlignment,
            {numberTypeOf(keys.value()), node.flag("largest", true), rows.dim(0), rows.dim(1), k,
             in<void>(keys), positions});
  Tensor order = positions.tensor();
  Tensor values =
      generate(order.shape(), [&](Scalars at) { return rows.at({at[0], order.at(at)}); });
  Shape shape = join({input.dims(0, -1), {k}});
  return {values.reshape(shape).moveAxis(-1, axis), order.reshape(shape).moveAxis(-1, axis)};
}

Tensors unique(Node &node) {
  Tensor input = node.hasAttribute("axis") ? node[0] : node[0].flatten();
  int64_t axis = input.axis(node.integer("axis", 0));
  Tensor keys = holdsStrings(input) ? rankStrings(input) : comparable(input);
  keys = keys.moveAxis(axis, 0).flattenAt(1);
  Size length = keys.dim(0);
  Result groups(Size(1), DType::Int64), inverse(length, DType::Int64);
  Result firsts(length, DType::Int64), counts(length, DType::Int64);
  STICKLE_RUNTIME(stickleComputeUnique)
      .call(builder(), kAnyAlignment,
            {numberTypeOf(keys.value()), node.flag("sorted", true), length, keys.dim(1),
             in<void>(keys), groups, inverse, firsts, counts});
  Size count = countFrom(groups.tensor().item());
  Tensor positions = firsts.tensor().sliceAxis(0, 0, count);
  return {take(input, positions, axis), positions, inverse.tensor(),
          counts.tensor().sliceAxis(0, 0, count)};
}

/// A row of image, class and box for each box that is kept.
Tensor listKeptBoxes(const Tensor &kept, const Tensor &counts, const Size &classes) {
  Size total = countFrom(sum(counts, 0).item());
  return update(empty({total, 3}, DType::Int64), [&](const Buffer &out) {
    accumulate(counts.count(), {0}, [&](X row, const Scalars &listed) {
      Size count = counts.at(row).size();
      forEach(count, [&](X rank) {
        Scalars entries{row / classes, row % classes, kept.at({row, rank})};
        for (auto [column, entry] : llvm::enumerate(entries))
          out.set({listed[0] + rank, column}, entry);
      });
      return Scalars{listed[0] + count};
    });
  });
}

Tensor nonMaxSuppression(Node &node) {
  Tensor scores = node[1].expectRank(3, "the scores").to(DType::Float32);
  Size images = scores.dim(0), classes = scores.dim(1), boxCount = scores.dim(2);
  Tensor boxes = node[0].expectShape({images, boxCount, 4}, "the boxes").to(DType::Float32);
  Size most = clamp(node.scalar(2, 0).size(), 0, boxCount).size();
  Scalar overlap = node.scalar(3, 0.0);
  require(overlap >= 0 && overlap <= 1, "the iou_threshold must be from 0 to 1");
  Tensor thresholds = Tensor::of({overlap, node.scalar(4, 0.0)}, DType::Float32);
  Result counts(images * classes, DType::Int64), kept({images * classes, most}, DType::Int64);
  STICKLE_RUNTIME(stickleComputeSuppression)
      .call(builder(), kAnyAlignment,
            {images, classes, boxCount, most, node.flag("center_point_box"), node.has(4),
             in<float>(thresholds), in<float>(boxes), in<float>(scores), counts, kept});
  return listKeptBoxes(kept.tensor(), counts.tensor(), classes);
}

} // namespace

const OperatorTable kSelectionOperators = {
    {"Compress", 9, compress}, {"NonMaxSuppression", 10, nonMaxSuppression},
    {"NonZero", 9, nonZero},   {"TopK", 1, topK},
    {"Unique", 11, unique},
};

} // namespace stickle::onnx
