// Resize and Upsample. Each axis gets small tables of where to read and with what weight, which are
// constants when the sizes are. Coordinates are fractions, so that rounding never decides a tie.

#include "import/onnx/ops/Axes.h"
#include "import/onnx/ops/Fraction.h"
#include "import/onnx/ops/Interpolation.h"
#include "import/onnx/ops/OperatorTables.h"

namespace stickle::onnx {
namespace {

/// Takes an index of the result to the coordinate in the input that it stands for.
struct Line {
  /// Whole numbers, as in a Fraction.
  Scalar slope, offset, denominator;

  Scalar at(X index) const { return (slope * index + offset) / denominator; }
};

/// What happens to one axis.
struct Stretch {
  Size from, to;
  Fraction scale, start = {0}, end = {1};

  bool isIdentity() const {
    return from == to && scale.value().real() == 1 && start.value().real() == 0 &&
           end.value().real() == 1;
  }

  /// Spreads the result evenly from `start` to `end`, which are shares of the input's length.
  Line acrossRegion(bool centresSingle) const {
    Scalar last = toDouble(from - 1), steps = toDouble(to - 1);
    Scalar low = start.numerator * end.denominator * last;
    Scalar high = end.numerator * start.denominator * last;
    Scalar unit = start.denominator * end.denominator;
    return {high - low, select(steps == 0, centresSingle ? low + high : 2 * low, low * steps),
            select(steps == 0, 2, steps) * unit};
  }

  Line source(StringRef mode) const {
    auto [p, q] = scale;
    if (mode == "align_corners" || mode == "tf_crop_and_resize")
      return acrossRegion(mode == "tf_crop_and_resize");
    Scalar offset = toDouble(0);
    if (mode == "half_pixel")
      offset = q - p;
    else if (mode == "half_pixel_symmetric")
      offset = p * (from - 1) - q * (to - 1);
    else if (mode == "pytorch_half_pixel")
      offset = select(Scalar(to) == 1, 0, q - p);
    else if (mode == "tf_half_pixel_for_nn")
      offset = select(p == q, 0, q);
    return {2 * q, offset, 2 * p};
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

/// Whether a whole scale only repeats each element, so that no table is needed.
bool repeatsEvenly(const Method &method) {
  if (method.coordinates == "asymmetric")
    return method.rounding == "floor" || method.rounding == "by_scale";
  return method.coordinates.ends_with("half_pixel") && method.rounding.starts_with("round");
}

Tensor pickNearest(const Tensor &input, ArrayRef<Stretch> axes, const Method &method) {
  Shape shape;
  Tensors tables;
  for (const Stretch &axis : axes) {
    shape.push_back(axis.to);
    double scale = axis.scale.value().real().value_or(0.5);
    bool repeats = scale == std::floor(scale) && axis.to == axis.from * int64_t(scale) &&
                   repeatsEvenly(method);
    Line source = axis.source(method.coordinates);
    tables.push_back(axis.isIdentity() || repeats ? Tensor() : generate(axis.to, [&](Scalars i) {
      return clamp(nearestIndex(method.rounding, source.at(i[0]), axis.scale.value()), 0,
                   axis.from - 1);
    }));
  }
  return generate(shape, [&](Scalars at) {
    for (auto [index, table, axis] : llvm::zip_equal(at, tables, axes))
      index = table ? table.at(index) : index / axis.scale.value().to(DType::Index);
    return input.at(at);
  });
}

Tensor interpolate(const Tensor &input, int64_t position, const Stretch &axis,
                   const Method &method) {
  // Antialiasing widens the filter by as much as the axis shrinks.
  auto [p, q] = method.antialias ? axis.scale : Fraction(1);
  Scalar squeezed = min(p, q);
  Size reach = Size::max(toIndex(ceil(method.filter.radius() * q / max(squeezed, 1))).size(), 1);
  Line source = axis.source(method.coordinates);
  auto tap = [&](Scalars at) { return toIndex(floor(source.at(at[0]))) - reach + 1 + at[1]; };
  Tensor weights = generate({axis.to, 2 * reach}, [&](Scalars at) {
    Scalar index = tap(at), gap = index * source.denominator - source.slope * at[0] - source.offset;
    Scalar weight = method.filter.weightAt(gap * squeezed / (source.denominator * q));
    Scalar counts = truth(!method.excludesOutside) || (index >= 0 && index < axis.from);
    return select(counts, weight, 0).to(input.dtype().promoted());
  });
  if (method.antialias || method.excludesOutside)
    weights =
        map(weights, sum(weights, 1), [](X w, X all) { return select(all == 0, w, w / all); });

  // A weight of 0 would make NaN of an infinity. So such a tap reads the nearest element once more,
  // with a weight that rounding swallows. A test in the loop would slow it by a quarter.
  Tensor indices = mapWithIndices(weights, [&](X weight, Scalars at) {
    Scalar nearest = toIndex(round(source.at(at[0])));
    return clamp(select(weight == 0, nearest, tap(at)), 0, axis.from - 1);
  });
  double negligible = weights.dtype() == DType::Float64 ? 0x1p-80 : 0x1p-40;
  weights = map(weights, [&](X weight) { return select(weight == 0, negligible, weight); });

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
  for (auto [position, axis] : llvm::enumerate(axes)) {
    if (axis.isIdentity())
      continue;
    Line source = axis.source(method.coordinates);
    Tensor outside = generate(axis.to, [&](Scalars i) {
      Scalar x = source.at(i[0]);
      return x < 0 || x > axis.from - 1;
    });
    result = map(result, outside.alignAt(position, input.rank()), [&](X x, X isOutside) {
      return select(isOutside, Scalar(method.extrapolation).to(dtype), x);
    });
  }
  return result;
}

/// Whole factors and their inverses keep a dynamic size an expression. Any other product is rounded
/// to float32 first, as in ONNX Runtime, since the rest of the model was built around that size.
Size scaleSize(const Size &size, X scale) {
  require(scale > 0 && scale < 0x1p30, "a scale must be positive and finite");
  if (std::optional<double> factor = scale.real()) {
    if (*factor == std::floor(*factor))
      return size * int64_t(*factor);
    if (1 / *factor == std::floor(1 / *factor) && *factor > 0x1p-30)
      return size.floorDiv(int64_t(1 / *factor));
  }
  return Size::max(toIndex(floor(size * scale)).size(), 0);
}

SmallVector<Stretch, 0> stretchByScales(const Tensor &input, const Axes &axes,
                                        const Scalars &scales) {
  SmallVector<Stretch, 0> result;
  for (auto [size, given] :
       llvm::zip_equal(input.shape(), axes.spread(scales, Scalars(input.rank(), 1.0), "scales"))) {
    Scalar scale = given.to(DType::Float32);
    result.push_back({size, scaleSize(size, scale), Fraction::behind(scale)});
  }
  return result;
}

SmallVector<Stretch, 0> stretchToSizes(const Tensor &input, const Axes &axes, const Scalars &sizes,
                                       StringRef policy) {
  SmallVector<Stretch, 0> result;
  // The sizes, after and before, of the axis whose scale the others take.
  std::optional<std::pair<Size, Size>> common;
  for (auto [position, from, to] : llvm::enumerate(
           input.shape(), checkedShape(axes.spread(sizes, dimensionsOf(input), "sizes")))) {
    Size factor = from == to ? 1 : from == 0 ? 0 : to.floorDiv(from);
    bool isWhole = factor.constant() > 0 && from * factor == to;
    result.push_back({from, to, isWhole ? Fraction(factor) : Fraction(to, from)});
    if (policy == "stretch" || axes.contains(position).integer() != 1)
      continue;
    auto [p, q] = common.value_or(std::pair(to, from));
    Scalar own = toDouble(to) * q, other = toDouble(p) * from;
    Scalar wins = policy == "not_larger" ? own < other : own > other;
    common = {select(wins, to, p).size(), select(wins, from, q).size()};
  }
  for (auto [position, axis] : llvm::enumerate(result)) {
    if (common && axes.contains(position).integer() == 1) {
      axis.scale = {common->first, common->second};
      Scalar length = axis.scale.numerator * axis.from / axis.scale.denominator;
      axis.to = Size::max(toIndex(floor(length + 0.5)).size(), 0);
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
    Scalars starts = axes.spread(region[0].elements(), Scalars(input.rank(), 0.0), "starts");
    Scalars ends = axes.spread(region[1].elements(), Scalars(input.rank(), 1.0), "ends");
    for (auto [axis, start, end] : llvm::zip_equal(stretches, starts, ends)) {
      axis.start = Fraction::behind(start);
      axis.end = Fraction::behind(end);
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
