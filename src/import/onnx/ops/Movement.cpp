// Operators that move elements to places that do not depend on the data.
#include "import/onnx/ops/Axes.h"
#include "import/onnx/ops/OperatorTables.h"

namespace stickle::onnx {
namespace {

/// Beyond any tensor, yet far from overflow.
constexpr int64_t kFarthest = int64_t{1} << 48;

Tensor transpose(Node &node) {
  Integers reversed = llvm::to_vector(llvm::reverse(axesFrom(node[0])));
  return node[0].transpose(node.integers("perm", reversed));
}

Tensor concatenate(Node &node) {
  return concat(node.inputs(), node.opset < 4 ? node.integer("axis", 1) : node.integer("axis"));
}

Tensors split(Node &node) {
  Tensor input = node[0];
  int64_t axis = input.axis(node.integer("axis", 0));
  const Size &total = input.dim(axis);
  int64_t count = node.positive("num_outputs", node.outputCount());
  if (count != node.outputCount())
    refuse("`num_outputs` is {0}, but there are {1} outputs", count, node.outputCount());
  Shape sizes;
  if (std::optional<Scalars> given = node.list("split", 1, 13); given && !given->empty()) {
    for (const Scalar &size : *given)
      sizes.push_back(checkedSize(size, "a size"));
  } else if (node.opset < 18) {
    sizes.assign(count, divideExactly(total, count, "size {} does not divide into {} parts"));
  } else {
    sizes.assign(count, total.ceilDiv(count));
    sizes.back() = checkedSize(total - sizes.back() * (count - 1), "the last part's size");
  }
  return input.split(axis, sizes);
}

/// The position in [0, size] that one of Slice's bounds stands for, in the form that simplifies
/// best.
Scalar sliceBound(const Scalar &bound, const Scalar &size) {
  std::optional<int64_t> fixed = bound.integer();
  if (!fixed)
    return select(bound < 0, size + max(bound, -size), min(bound, size));
  // The specification's way to say "to the end" is INT_MAX.
  constexpr int64_t kEnd = std::numeric_limits<int32_t>::max();
  if (!size.integer() && (*fixed >= kEnd || *fixed <= -kEnd))
    return *fixed > 0 ? size : 0;
  return *fixed < 0 ? size - min(-std::max(*fixed, -INT64_MAX), size) : min(bound, size);
}

/// Slice's inputs, with lists of a known length. Exporters cut a bound out of a longer list, at a
/// position that is data, and nothing then shows that it has one entry.
Tensors withKnownLengths(Node &node) {
  Tensors inputs = node.firstInputs(5);
  auto lists = MutableArrayRef(inputs).drop_front();
  auto *known =
      llvm::find_if(lists, [](const Tensor &list) { return list && list.count().constant(); });
  for (auto [position, list] : llvm::enumerate(lists)) {
    if (!list || list.count().constant())
      continue;
    if (known != lists.end()) {
      list = list.reshapeChecked(known->count());
    } else if (!node.has(3)) {
      // The axes that the lists do not reach are taken whole.
      Scalar whole[] = {0, Scalar::highest(list.dtype()), 0, 1};
      require(Scalar(list.count()) == node[1].count(), "the lists differ in length");
      Size missing = node[0].rank() - list.count();
      require(Scalar(missing) >= 0, "there are more bounds than axes");
      list = concat({list, full(missing, whole[position].to(list.dtype()))}, 0);
    }
  }
  return inputs;
}

Tensor slice(Node &node) {
  node.replaceInputs(valuesOf(withKnownLengths(node)));
  Tensor input = node[0];
  std::optional<Scalars> firsts = node.list("starts", 1, 10), lasts = node.list("ends", 2, 10);
  if (!firsts || !lasts)
    refuse("the starts or the ends are missing");
  Axes axes(node.list("axes", 3, 10), input.rank(), firsts->size());
  Scalars sizes = dimensionsOf(input);
  Scalars starts = axes.spread(*firsts, Scalars(input.rank(), 0), "starts");
  Scalars ends = axes.spread(*lasts, sizes, "ends");
  Scalars steps = axes.spread(node.list("steps", 4, 10).value_or(Scalars(axes.size(), 1)),
                              Scalars(input.rank(), 1), "steps");

  Shape offsets, shape, strides;
  for (auto [size, start, end, given] : llvm::zip_equal(sizes, starts, ends, steps)) {
    require(given != 0, "a step cannot be 0");
    Scalar step = clamp(given, -kFarthest, kFarthest), backwards = step < 0;
    Scalar low = sliceBound(start, size), high = sliceBound(end, size);
    if (backwards.integer() != 0) {
      // The same half-open range, seen from its other end.
      Scalar top = min(low + 1, size), bottom = select(end < -size, 0, min(high + 1, size));
      low = select(backwards, bottom, low);
      high = select(backwards, top, high);
    }
    bool isOrdered = low.size() == 0 || high.size() == size.size();
    Scalar span = isOrdered ? high - low : max(high - low, 0);
    offsets.push_back(select(backwards, high - 1, low).size());
    shape.push_back(span.size().ceilDiv(abs(step).size()));
    strides.push_back(step.size());
  }
  return input.slice(offsets, shape, strides);
}

/// Where in [0, size) a position outside it reads from.
Scalar foldBack(StringRef mode, const Size &position, const Size &size, const Size &farthest) {
  if (mode == "edge")
    return clamp(position, 0, size - 1);
  if (mode == "wrap")
    return position.mod(size);
  // One reflection is the usual case, and needs no division.
  Size period = Size::max(2 * size - 2, 1);
  Size phase = (size - 1 - farthest).isKnownNonNegative() ? Size::max(position, 0 - position)
                                                          : position.mod(period);
  return Size::min(phase, period - phase);
}

Tensor pad(Node &node) {
  Tensor input = node[0];
  StringRef mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  Scalars pads = node.list(node.opset < 2 ? "paddings" : "pads", 1, 11).value_or(Scalars());
  Axes axes(node.list("axes", 3, 0), input.rank(), input.rank());
  if (pads.size() != 2 * axes.size())
    refuse("there are {0} pads for {1} axes", pads.size(), axes.size());
  for (const Scalar &amount : pads)
    require(amount > -kFarthest && amount < kFarthest, "a pad cannot be {}", amount.size());
  auto amounts = [&](ArrayRef<Scalar> half) {
    return llvm::map_to_vector<4>(axes.spread(half, Scalars(input.rank(), 0), "pads"),
                                  std::mem_fn(&Scalar::size));
  };
  Shape low = amounts(ArrayRef(pads).take_front(axes.size()));
  Shape high = amounts(ArrayRef(pads).take_back(axes.size())), shape;
  bool hasFiller = node.has(2) && node[2].count() != 0;
  Scalar filler = node.opset < 11 ? node.real("value", 0) : hasFiller ? node[2].item() : 0;
  if (mode == "constant")
    return input.pad(low, high, filler);

  for (auto [size, before, after] : llvm::zip_equal(input.shape(), low, high)) {
    shape.push_back(before + size + after);
    require(Scalar(shape.back()) >= 0, "the pads leave a size of {}", shape.back());
  }
  if (mode == "wrap") {
    // What negative pads crop does not come round again.
    auto cropped = [](Size &amount) {
      return Size::min(std::exchange(amount, Size::max(amount, 0)), 0);
    };
    input = input.pad(llvm::map_to_vector(low, cropped), llvm::map_to_vector(high, cropped), 0);
  }
  for (auto [size, padded] : llvm::zip_equal(input.shape(), shape))
    require(Scalar(size) > 0 || Scalar(padded) == 0, "an empty axis has nothing to repeat");
  return generate(shape, [&](Scalars indices) {
    for (auto [index, size, before, after] : llvm::zip_equal(indices, input.shape(), low, high)) {
      if (before == 0 && after == 0)
        continue;
      // The test shows the back end where the input is only copied.
      Scalar position = index.size() - before;
      index = select(position >= 0 && position < size, position,
                     foldBack(mode, position.size(), size, Size::max(before, after)));
    }
    return input.at(indices);
  });
}

Tensor centerCropPad(Node &node) {
  Tensor input = node[0];
  Axes axes(node.list("axes", 2, INT64_MAX), input.rank(), input.rank());
  Shape shape = checkedShape(axes.spread(node[1].elements(), dimensionsOf(input), "sizes"));
  Shape low, high;
  for (auto [size, wanted] : llvm::zip_equal(input.shape(), shape)) {
    low.push_back((Scalar(wanted - size) / 2).size());
    high.push_back(wanted - size - low.back());
  }
  return input.pad(low, high, 0);
}

Tensor tile(const Tensor &input, ArrayRef<Scalar> repeats) {
  if (repeats.size() != input.rank())
    refuse("there are {0} repeats for {1} axes", repeats.size(), input.rank());
  Shape split, shape;
  Subscripts read;
  for (auto [size, count] : llvm::zip_equal(input.shape(), checkedShape(repeats))) {
    if (count != 1)
      split.push_back(count);
    read.push_back(loop(split.size()));
    split.push_back(size);
    shape.push_back(count * size);
  }
  return split.size() == shape.size() ? input : rearrange(split, {input, read}).reshape(shape);
}

Tensor tileOneAxis(Node &node) {
  Axes axis({node[2].item().to(DType::Index)}, node[0].rank());
  return tile(node[0],
              axis.spread(node[1].item().to(DType::Index), Scalars(node[0].rank(), 1), "repeats"));
}

Tensor depthToSpace(Node &node) {
  Shape x = node[0].expectRank(4, "the input").shape();
  Size block = node.positive("blocksize");
  Size depth = divideExactly(x[1], block * block, "{} channels do not divide into blocks of {}");
  Tensor moved = node.choice("mode", {"DCR", "CRD"}) == "DCR"
                     ? node[0].splitAxis(1, {block, block, depth}).transpose({0, 3, 4, 1, 5, 2})
                     : node[0].splitAxis(1, {depth, block, block}).transpose({0, 1, 4, 2, 5, 3});
  return moved.reshape({x[0], depth, x[2] * block, x[3] * block});
}

Tensor spaceToDepth(Node &node) {
  Shape x = node[0].expectRank(4, "the input").shape();
  Size block = node.positive("blocksize");
  Size height = divideExactly(x[2], block, "height {} does not divide into blocks of {}");
  Size width = divideExactly(x[3], block, "width {} does not divide into blocks of {}");
  bool keepsChannelsTogether = node.opset >= 28 && node.choice("mode", {"DCR", "CRD"}) == "CRD";
  return node[0]
      .reshape({x[0], x[1], height, block, width, block})
      .transpose(keepsChannelsTogether ? Integers{0, 1, 3, 5, 2, 4} : Integers{0, 3, 5, 1, 2, 4})
      .mergeAxes(1, 3);
}

Tensor trilu(Node &node) {
  Tensor input = node[0].expectRankAtLeast(2, "the input");
  Scalar k = node.scalar(1, 0).size();
  bool upper = node.flag("upper", true);
  return mapWithIndices(input, [&](X x, Scalars at) {
    Scalar diagonal = at.back() - at[input.rank() - 2];
    return select(upper ? diagonal >= k : diagonal <= k, x, 0);
  });
}

} // namespace

const OperatorTable kMovementOperators = {
    {"CenterCropPad", 18, centerCropPad},
    {"Concat", 1, concatenate},
    {"DepthToSpace", 1, depthToSpace},
    {"Pad", 1, pad},
    {"Slice", 1, slice},
    {"SpaceToDepth", 1, spaceToDepth},
    {"Split", 1, split},
    {"Tile", 1, tileOneAxis},
    {"Tile", 6, [](Node &node) { return tile(node[0], node[1].elements()); }},
    {"Transpose", 1, transpose},
    {"Trilu", 14, trilu},
};

} // namespace stickle::onnx
