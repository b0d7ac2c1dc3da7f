// Resize and Upsample. Each axis gets small tables of where to read and with what weight, which are
// constants when the sizes are.

#include "import/onnx/ops/Axes.h"
#include "import/onnx/ops/Interpolation.h"
#include "import/onnx/ops/OperatorTables.h"

namespace stickle::onnx {
namespace {

Scalar real(const Size &size) { return Scalar(size).to(DType::Float32); }

/// What happens to one axis.
struct Stretch {
  Size from, to;
  Scalar scale, start, end;

  bool isIdentity() const {
    return from == to && scale.real() == 1 && start.real() == 0 && end.real() == 1;
  }

  /// The coordinate in the input that an index of the result stands for.
  Scalar source(StringRef mode, X index) const {
    Scalar x = index.to(DType::Float32), last = real(from - 1), single = Scalar(to) == 1;
    Scalar centred = (x + 0.5) / scale - 0.5;
    if (mode == "half_pixel")
      return centred;
    if (mode == "half_pixel_symmetric")
      return real(from) / 2 * (1 - real(to) / (scale * real(from))) + centred;
    if (mode == "pytorch_half_pixel")
      return select(single, 0, centred);
    if (mode == "align_corners")
      return select(single, 0, x * last / real(to - 1));
    if (mode == "tf_crop_and_resize")
      return select(single, 0.5 * (start + end) * last,
                    start * last + x * (end - start) * last / real(to - 1));
    return (mode == "asymmetric" ? x : x + 0.5) / scale;
  }
};

struct Method {
  StringRef mode, coordinates = "asymmetric";
  /// The oldest operators round down when they enlarge and up when they shrink.
  StringRef rounding = "by_scale";
  Filter filter;
  bool antialias = false, excludesOutside = false;
  double extrapolation = 0;
};

Scalar nearestIndex(StringRef rounding, X x, X scale) {
  if (rounding == "by_scale")
    return toIndex(select(scale < 1, ceil(x), floor(x)));
  if (rounding.starts_with("round"))
    return toIndex(rounding == "round_prefer_floor" ? ceil(x - 0.5) : floor(x + 0.5));
  return toIndex(rounding == "floor" ? floor(x) : ceil(x));
}

Tensor pickNearest(const Tensor &input, ArrayRef<Stretch> axes, const Method &method) {
  Shape shape;
  Tensors tables;
  for (const Stretch &axis : axes) {
    shape.push_back(axis.to);
    double scale = axis.scale.real().value_or(0.5);
    bool repeats = scale == std::floor(scale) && method.coordinates == "asymmetric" &&
                   (method.rounding == "floor" || method.rounding == "by_scale");
    tables.push_back(axis.isIdentity() || repeats ? Tensor() : generate(axis.to, [&](Scalars i) {
      Scalar x = axis.source(method.coordinates, i[0]);
      return clamp(nearestIndex(method.rounding, x, axis.scale), 0, axis.from - 1);
    }));
  }
  return generate(shape, [&](Scalars at) {
    for (auto [index, table, axis] : llvm::zip_equal(at, tables, axes))
      index = table ? table.at(index) : index / axis.scale.to(DType::Index);
    return input.at(at);
  });
}

Tensor interpolate(const Tensor &input, int64_t position, const Stretch &axis,
                   const Method &method) {
  // Antialiasing widens the filter by as much as the axis shrinks.
  Scalar squeeze = method.antialias ? min(axis.scale, 1) : real(1);
  Size reach = Size::max(toIndex(ceil(method.filter.radius() / squeeze)).size(), 1);
  auto tap = [&](Scalars at) {
    return toIndex(floor(axis.source(method.coordinates, at[0]))) - reach + 1 + at[1];
  };
  Shape tableShape{axis.to, 2 * reach};
  Tensor indices =
      generate(tableShape, [&](Scalars at) { return clamp(tap(std::move(at)), 0, axis.from - 1); });
  Tensor weights = generate(tableShape, [&](Scalars at) {
    Scalar index = tap(at), distance = index - axis.source(method.coordinates, at[0]);
    Scalar counts = truth(!method.excludesOutside) || (index >= 0 && index < axis.from);
    return select(counts, method.filter.weightAt(distance * squeeze), 0);
  });
  if (method.antialias || method.excludesOutside)
    weights =
        map(weights, sum(weights, 1), [](X w, X all) { return select(all == 0, w, w / all); });

  Shape shape = input.shape();
  shape[position] = axis.to;
  auto term = [&](Scalars at, Scalars own) {
    Scalars entry{at[position], own[0]};
    at[position] = indices.at(entry);
    return input.at(at) * weights.at(entry);
  };
  if (method.antialias)
    return generateSum(shape, 2 * reach, input.dtype(), term);
  return generate(shape, [&](const Scalars &at) {
    Scalar total = term(at, {0});
    for (int64_t own : llvm::seq<int64_t>(1, 2 * method.filter.radius()))
      total = total + term(at, {own});
    return total;
  });
}

Tensor resample(const Tensor &input, ArrayRef<Stretch> axes, const Method &method) {
  for (const Stretch &axis : axes)
    require(Scalar(axis.from) > 0 || Scalar(axis.to) == 0, "an empty axis cannot be enlarged");
  DType dtype = input.dtype();
  Tensor result = input;
  if (method.mode == "nearest") {
    result = pickNearest(input, axes, method);
  } else {
    result = dtype.isFloat() ? input : input.to(DType::Float32);
    for (auto [position, axis] : llvm::enumerate(axes))
      result = axis.isIdentity() ? result : interpolate(result, position, axis, method);
    if (!dtype.isFloat())
      result = map(result, [&](X x) {
        return clamp(round(x), *Scalar::lowest(dtype).real(), *Scalar::highest(dtype).real());
      });
    result = result.to(dtype);
  }
  if (method.coordinates != "tf_crop_and_resize")
    return result;
  return generate(result.shape(), [&](Scalars at) {
    Scalar outside = truth(false);
    for (auto [index, axis] : llvm::zip_equal(at, axes)) {
      Scalar x = axis.source(method.coordinates, index);
      outside = outside || (truth(!axis.isIdentity()) && (x < 0 || x > real(axis.from - 1)));
    }
    return select(outside, Scalar(method.extrapolation).to(dtype), result.at(at));
  });
}

/// Whole factors and their inverses keep a dynamic size an expression.
Size scaleSize(const Size &size, X scale) {
  require(scale > 0 && scale < 0x1p30, "a scale must be positive and finite");
  if (std::optional<double> factor = scale.real()) {
    if (*factor == std::floor(*factor))
      return size * int64_t(*factor);
    if (1 / *factor == std::floor(1 / *factor) && *factor > 0x1p-30)
      return size.floorDiv(int64_t(1 / *factor));
  }
  return Size::max(toIndex(floor(real(size) * scale)).size(), 0);
}

SmallVector<Stretch, 0> stretchByScales(const Tensor &input, const Axes &axes,
                                        const Scalars &scales) {
  SmallVector<Stretch, 0> result;
  for (auto [size, given] :
       llvm::zip_equal(input.shape(), axes.spread(scales, Scalars(input.rank(), 1.0), "scales"))) {
    Scalar scale = given.to(DType::Float32);
    result.push_back({size, scaleSize(size, scale), scale, real(0), real(1)});
  }
  return result;
}

SmallVector<Stretch, 0> stretchToSizes(const Tensor &input, const Axes &axes, const Scalars &sizes,
                                       StringRef policy) {
  SmallVector<Stretch, 0> result;
  std::optional<Scalar> common;
  for (auto [position, from, to] : llvm::enumerate(
           input.shape(), checkedShape(axes.spread(sizes, dimensionsOf(input), "sizes")))) {
    Scalar scale = from == to ? real(1) : real(to) / real(from);
    result.push_back({from, to, scale, real(0), real(1)});
    if (policy != "stretch" && axes.contains(position).integer() == 1)
      common = (policy == "not_larger" ? min : max)(common.value_or(scale), scale);
  }
  for (auto [position, axis] : llvm::enumerate(result)) {
    if (common && axes.contains(position).integer() == 1) {
      axis.scale = *common;
      axis.to = Size::max(toIndex(floor(*common * real(axis.from) + 0.5)).size(), 0);
    }
  }
  return result;
}

Tensor resize(Node &node) {
  Method method{.mode = node.choice("mode", {"nearest", "linear", "cubic"}),
                .coordinates = node.choice("coordinate_transformation_mode",
                                           {"half_pixel", "half_pixel_symmetric",
                                            "pytorch_half_pixel", "align_corners", "asymmetric",
                                            "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
                .rounding = node.choice(
                    "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
                .antialias = node.flag("antialias"),
                .excludesOutside = node.flag("exclude_outside"),
                .extrapolation = node.real("extrapolation_value", 0)};
  if (double coefficient = node.real("cubic_coeff_a", -0.75); method.mode == "cubic")
    method.filter.cubic = coefficient;

  Tensor input = node[0];
  Axes axes(node.list("axes", 4, INT64_MAX), input.rank(), input.rank());
  StringRef policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  auto isGiven = [&](size_t position) { return node.has(position) && node[position].count() != 0; };
  auto stretches = isGiven(3) ? stretchToSizes(input, axes, node[3].elements(), policy)
                              : stretchByScales(input, axes, node[2].elements());
  if (method.coordinates == "tf_crop_and_resize" && isGiven(1)) {
    Tensors region = node[1].to(DType::Float32).split(0, Shape(2, axes.size()));
    Scalars starts = axes.spread(region[0].elements(), Scalars(input.rank(), real(0)), "starts");
    Scalars ends = axes.spread(region[1].elements(), Scalars(input.rank(), real(1)), "ends");
    for (auto [axis, start, end] : llvm::zip_equal(stretches, starts, ends)) {
      axis.start = start;
      axis.end = end;
    }
  }
  return resample(input, stretches, method);
}

Tensor upsample(Node &node) {
  Scalars scales = llvm::to_vector_of<Scalar, 4>(node.reals("scales"));
  if (node.hasAttribute("height_scale"))
    scales = {1.0, 1.0, node.real("height_scale"), node.real("width_scale")};
  if (scales.empty())
    scales = node[1].elements();
  Axes all(std::nullopt, node[0].rank(), node[0].rank());
  return resample(node[0], stretchByScales(node[0], all, scales),
                  {.mode = node.choice("mode", {"nearest", "linear", "bilinear"})});
}

} // namespace

const OperatorTable kResizeOperators = {
    {"Resize", 10, upsample},
    {"Resize", 11, resize},
    {"Upsample", 1, upsample},
};

} // namespace stickle::onnx
