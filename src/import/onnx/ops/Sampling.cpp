// Operators that read an image at coordinates that are data.
#include "import/NumberType.h"
#include "import/onnx/ops/Axes.h"
#include "import/onnx/ops/Convolution.h"
#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/Interpolation.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Products.h"
#include "import/onnx/values/Loops.h"
#include "import/onnx/values/RuntimeTensors.h"

namespace stickle::onnx {
namespace {

/// One element that contributes along one axis.
struct Tap {
  Scalar index, weight;
};
using Taps = SmallVector<Tap, 0>;

Taps tapsAround(X x, const Filter &filter) {
  Taps taps;
  Scalar below = floor(x), base = toIndex(below);
  for (int64_t offset : llvm::seq_inclusive(1 - filter.radius(), filter.radius()))
    taps.push_back({base + offset, filter.weightAt(x - below - offset)});
  return taps;
}

/// The weighted element for each choice of a tap per axis. What lies outside the image is 0.
Scalars weigh(const Tensor &image, const Scalars &leading, ArrayRef<Taps> axes) {
  if (axes.empty()) {
    Scalar element = image.at(leading);
    return {element.dtype().isFloat() ? element : element.to(DType::Float32)};
  }
  Scalars terms;
  const Size &size = image.dim(leading.size());
  for (const Tap &tap : axes.front()) {
    Scalars longer = leading;
    longer.push_back(clamp(tap.index, 0, size - 1));
    for (X term : weigh(image, longer, axes.drop_front()))
      terms.push_back(select(tap.index >= 0 && tap.index < size, term * tap.weight, 0));
  }
  return terms;
}

Scalar total(const Scalars &terms) {
  return std::accumulate(terms.begin() + 1, terms.end(), terms[0]);
}

/// The number of spatial axes. The taps of all of them are unrolled, so it is limited.
int64_t spatialRank(const Tensor &image) {
  int64_t rank = image.expectRankAtLeast(3, "the input").rank() - 2;
  if (rank > 3)
    refuse("at most 3 spatial axes are supported, not {0}", rank);
  require(Scalar(nn::product(image.dims(2))) > 0, "the image is empty");
  return rank;
}

Scalar reflect(X x, X low, X high) {
  Scalar span = high - low, distance = abs(x - low);
  Scalar phase = distance - floor(distance / (2 * span)) * (2 * span);
  return select(span > 0, low + min(phase, 2 * span - phase), low);
}

Tensor gridSample(Node &node) {
  Tensor image = node[0];
  int64_t rank = spatialRank(image);
  Tensor grid = node[1]
                    .expectRank(rank + 2, "the grid")
                    .expectDim(0, image.dim(0), "the grid")
                    .expectDim(-1, rank, "the grid");
  StringRef mode = node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  StringRef padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  bool corners = node.flag("align_corners");
  Filter filter{mode.ends_with("cubic") ? std::optional(-0.75) : std::nullopt};

  auto tapsFor = [&](X normalized, const Size &size) {
    Scalar n = normalized.promoted(), length = Scalar(size).to(n.dtype());
    Scalar x = corners ? (n + 1) / 2 * (length - 1) : ((n + 1) * length - 1) / 2;
    Taps taps = mode == "nearest" ? Taps{{toIndex(round(x)), 1}} : tapsAround(x, filter);
    double margin = corners ? 0 : 0.5;
    for (Tap &tap : taps) {
      if (padding == "reflection")
        tap.index = toIndex(reflect(tap.index.to(n.dtype()), -margin, length - 1 + margin));
      if (padding != "zeros")
        tap.index = clamp(tap.index, 0, size - 1);
    }
    return taps;
  };
  return generate(join({image.dims(0, 2), grid.dims(1, -1)}), [&](Scalars at) {
    Scalars entry = at;
    entry.erase(entry.begin() + 1);
    entry.emplace_back();
    SmallVector<Taps> axes;
    for (int64_t axis : llvm::seq(rank)) {
      entry.back() = rank - 1 - axis;
      axes.push_back(tapsFor(grid.at(entry), image.dim(2 + axis)));
    }
    return total(weigh(image, {at[0], at[1]}, axes)).to(image.dtype());
  });
}

Tensor affineGrid(Node &node) {
  int64_t rank = node[0].expectRank(3, "theta").fixedDim(1, "theta");
  Shape sizes = checkedShape(node[1].expectShape(Size(rank + 2), "the size").elements());
  Tensor theta = node[0].expectShape({sizes[0], rank, rank + 1}, "theta");
  Shape image(ArrayRef(sizes).drop_front(2));
  bool corners = node.flag("align_corners");
  return generate(join({{sizes[0]}, image, {rank}}), [&](Scalars at) {
    Scalar result = theta.at({at[0], at.back(), rank});
    for (auto [axis, size] : llvm::enumerate(image)) {
      Scalar i = at[1 + axis].to(theta.dtype().promoted());
      Scalar x = corners ? 2 * i / Size::max(size - 1, 1) - 1 : (2 * i + 1) / size - 1;
      result = result + x * theta.at({at[0], at.back(), rank - 1 - axis});
    }
    return result.to(theta.dtype());
  });
}

Tensor roiAlign(Node &node) {
  Tensor image = node[0].expectRank(4, "the input");
  spatialRank(image);
  Tensor boxes = node[1].expectRank(2, "the regions").expectDim(1, 4, "the regions");
  Tensor owners = node[2].expectShape(boxes.dim(0), "the batch indices");
  requireWithin(owners, 0, image.dim(0) - 1, "batch index");
  bool averages = node.choice("mode", {"avg", "max"}) == "avg";
  bool shifts = node.hasAttribute("coordinate_transformation_mode") || node.opset >= 16;
  shifts &= node.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) ==
            "half_pixel";
  Shape bins{node.positive("output_height", 1), node.positive("output_width", 1)};
  int64_t ratio = std::max<int64_t>(node.integer("sampling_ratio", 0), 0);
  if (!llvm::isUInt<16>(ratio))
    refuse("attribute 'sampling_ratio' cannot be {0}", ratio);
  double scale = node.real("spatial_scale", 1);

  Tensor pixels = image.expectFloats("the input").promoted();
  Tensor extents = generate(boxes.shape(), [&](Scalars at) {
    auto edge = [&](X column) {
      return boxes.at({at[0], column}).to(pixels.dtype()) * scale - 0.5 * shifts;
    };
    Scalar first = edge(at[1] % 2), length = edge(at[1] % 2 + 2) - first;
    return select(at[1] < 2, first, shifts ? length : max(length, 1));
  });
  Result<void> pooled(join({{boxes.dim(0), image.dim(1)}, bins}), pixels.dtype());
  STICKLE_RUNTIME(stickleComputeRoiAlign)
      .call(builder(), kAnyAlignment,
            {numberTypeOf(pixels.value()), !averages, ratio, boxes.dim(0), image.dim(1),
             image.dim(2), image.dim(3), bins[0], bins[1], in<void>(pixels), in<void>(extents),
             in(owners.to(DType::Int64)), pooled});
  return pooled.tensor().to(image.dtype());
}

Tensor maxRoiPool(Node &node) {
  Tensor image = node[0].expectRank(4, "the input");
  spatialRank(image);
  Tensor boxes = node[1].expectRank(2, "the regions").expectDim(1, 5, "the regions");
  Tensor owners = map(boxes.sliceAxis(1, 0, 1), toIndex).flatten();
  requireWithin(owners, 0, image.dim(0) - 1, "batch index");
  Shape bins = toShape(perAxis(node, "pooled_shape", 2, 1));
  double scale = node.real("spatial_scale", 1);

  return generate(join({{boxes.dim(0), image.dim(1)}, bins}), [&](Scalars at) {
    Shape starts, counts;
    for (int64_t axis : llvm::seq(2)) {
      // Halves go away from zero.
      auto edge = [&](int64_t column) {
        Scalar x = (boxes.at({at[0], column}) * scale).to(DType::Float64);
        return toIndex(select(x < 0, ceil(x - 0.5), floor(x + 0.5))).size();
      };
      Size first = edge(2 - axis), length = Size::max(edge(4 - axis) - first + 1, 1);
      Size before = at[2 + axis].size() * length;
      Size end = Size::min(first + (before + length).ceilDiv(bins[axis]), image.dim(2 + axis));
      starts.push_back(Size::max(first + before.floorDiv(bins[axis]), 0));
      counts.push_back(Size::max(end - starts.back(), 0));
    }
    Size count = nn::product(counts);
    Scalar owner = toPosition(owners.at(at[0]), image.dim(0));
    Scalar top = accumulate(
        count, {Scalar::lowest(image.dtype().promoted())}, [&](X step, const Scalars &sofar) {
          Shape own = nn::delinearize(step.size(), counts);
          return Scalars{
              max(sofar[0], image.at({owner, at[1], starts[0] + own[0], starts[1] + own[1]}))};
        })[0];
    return select(Scalar(count) > 0, top, 0).to(image.dtype());
  });
}

Tensor deformConv(Node &node) {
  Tensor weights = node[1];
  Window window = windowOfWeights(node, weights);
  Size groups = node.positive("group", 1), fields = node.positive("offset_group", 1);
  Tensor image = node[0]
                     .expectRank(weights.rank(), "the input")
                     .expectDim(1, groups * weights.dim(1), "the input");
  int64_t rank = spatialRank(image);
  window.slideOver(image.dims(2));
  Size batch = image.dim(0), taps = nn::product(window.kernel), places = nn::product(window.output);
  Size perField = divideExactly(image.dim(1), fields, "{} channels do not divide into {} groups");
  auto perTap = [&](size_t position, const Size &count, StringRef role) {
    return node[position]
        .expectShape(join({{batch, fields * taps * count}, window.output}), role)
        .reshape({batch, fields, taps, count, places});
  };
  Tensor offsets = perTap(2, rank, "the offsets");
  Tensor mask = node.has(4) ? perTap(4, 1, "the mask") : Tensor();

  Tensor columns = generate({batch, image.dim(1), taps, places}, [&](Scalars at) {
    Shape tap = nn::delinearize(at[2].size(), window.kernel);
    Shape place = nn::delinearize(at[3].size(), window.output);
    auto read = [&](const Tensor &all, int64_t i) {
      return all.at({at[0], at[1] / perField, at[2], i, at[3]});
    };
    SmallVector<Taps> axes;
    for (int64_t axis : llvm::seq(rank)) {
      Size regular = place[axis] * window.strides[axis] + tap[axis] * window.dilations[axis];
      axes.push_back(tapsAround(read(offsets, axis) + (regular - window.low[axis]), {}));
    }
    Scalar sample = total(weigh(image, {at[0], at[1]}, axes));
    return mask ? sample * read(mask, 0) : sample;
  });
  Size outputs = divideExactly(weights.dim(0), groups, "{} filters do not divide into {} groups");
  Size terms = weights.dim(1) * taps;
  Tensor sums = matmul(weights.reshape({groups, outputs, terms}),
                       columns.reshape({batch, groups, terms, places}));
  return addPerChannel(sums.reshape(join({{batch, weights.dim(0)}, window.output})),
                       node.optional(3))
      .to(image.dtype());
}

} // namespace

const OperatorTable kSamplingOperators = {
    {"AffineGrid", 20, affineGrid},
    {"DeformConv", 19, deformConv, "at most 3 spatial axes"},
    {"GridSample", 16, gridSample, "at most 3 spatial axes"},
    {"MaxRoiPool", 1, maxRoiPool},
    {"RoiAlign", 10, roiAlign},
};

} // namespace stickle::onnx
