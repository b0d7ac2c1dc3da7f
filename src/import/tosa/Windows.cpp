// The operators that sum or compare over a window of a channels-last tensor, and matmul.
#include "dialect/nn/Ops.h"
#include "import/tosa/Window.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace stickle::tosa_input {
namespace {

/// An operand less the zero point at another position, in a type that holds the difference.
Value centered(Node &node, unsigned position, size_t rank, unsigned zeroPosition) {
  Value tensor = node.tensor(position, rank), zero = node.scalar(zeroPosition);
  Type element = getElementTypeOrSelf(tensor);
  if (element.isFloat() || matchPattern(zero, m_Zero()))
    return tensor;
  unsigned bits = element.getIntOrFloatBitWidth();
  Type wide = node.builder.getIntegerType(bits <= 8 ? 16 : 32);
  return node.map(tensor, wide, [&](Scalars x) {
    ImplicitLocOpBuilder &inner = x[0].builder();
    return Expr(inner, nn::DequantizeOp::create(inner, wide, Value(x[0]), zero, /*scale=*/Value(),
                                                /*is_unsigned=*/false, bits));
  });
}

Value zeroOf(Node &node, Type element) {
  return arith::ConstantOp::create(node.builder, node.builder.getZeroAttr(element));
}

Value pad(Node &node, Value tensor, ArrayRef<Size> low, ArrayRef<Size> high, Value filler = {}) {
  auto isZero = [](const Size &size) { return size == 0; };
  if (llvm::all_of(low, isZero) && llvm::all_of(high, isZero))
    return tensor;
  return nn::pad(node.builder, tensor, low, high,
                 filler ? filler : zeroOf(node, getElementTypeOrSelf(tensor)));
}

Shape sizesIn(Node &node, StringRef attribute) { return Shape(node.integers(attribute)); }

/// `weights` are [output channel, taps..., input channel].
Value convolve(Node &node, Window window, Value weights) {
  window.shape.back() = nn::sizeOf(weights, 0);
  Type accumulator = accumulatorFor(node.resultElement());
  if (node.op->getAttr("local_bound") == node.builder.getBoolAttr(true))
    return contractDirectly(node, window.input, weights, window.convolutionMaps(), window.shape,
                            accumulator);
  return node.contract(window.input, weights, window.convolutionMaps(), window.shape, accumulator);
}

template <size_t rank> Value convolution(Node &node) {
  Value weights = centered(node, 1, rank, 4);
  Window window(node, centered(node, 0, rank, 3),
                ArrayRef<Size>(nn::shapeOf(weights)).slice(1, rank - 2), sizesIn(node, "pad"),
                node.integers("stride"), node.integers("dilation"));
  return addBias(node, convolve(node, window, weights));
}

Value depthwiseConvolution(Node &node) {
  Value weights = centered(node, 1, 4, 4);
  Shape filter = nn::shapeOf(weights);
  Window window(node, centered(node, 0, 4, 3), ArrayRef(filter).take_front(2), sizesIn(node, "pad"),
                node.integers("stride"), node.integers("dilation"));
  Shape shape = window.shape;
  shape.back() *= filter[3];
  if (filter[3] == 1)
    weights = nn::reshape(node.builder, weights, ArrayRef(filter).drop_back());
  else
    window.shape.push_back(filter[3]);
  SmallVector<AffineExpr> ofWeights = window.taps();
  ofWeights.append(window.loops(3, window.shape.size() - 3));
  Value sums =
      node.contract(window.input, weights, window.maps(window.inputAt(window.loop(3)), ofWeights),
                    window.shape, accumulatorFor(node.resultElement()));
  return addBias(node, nn::reshape(node.builder, sums, shape));
}

/// The offsets within a stride, along one axis, that equally many of the kernel's taps reach.
struct Phases {
  Size first, count, taps;
  /// 1 if there is a tap fewer than at offset 0, and otherwise 0.
  int64_t missing;
};

/// Filling the kernel up to a multiple of the stride would do, but a zero times infinity is NaN.
SmallVector<Phases, 2> phasesOf(const Size &kernel, const Size &stride) {
  Size taps = kernel.ceilDiv(stride), longer = kernel - (taps - 1) * stride;
  if (longer == stride)
    return {{0, stride, taps, 0}};
  return {{0, longer, taps, 0}, {longer, stride - longer, taps - 1, 1}};
}

/// The outputs at one offset within the stride are an ordinary convolution with every stride-th
/// tap, reversed. Gives [N, H, row offset, W, column offset, C], with `padded`'s positions.
Value convolvePhases(Node &node, Value padded, Value weights, const Phases &y, const Phases &x) {
  ImplicitLocOpBuilder &builder = node.builder;
  Shape filter = nn::shapeOf(weights), stride = sizesIn(node, "stride"), rest = nn::shapeOf(padded);
  auto tap = [&](ImplicitLocOpBuilder &inner, ArrayRef<Size> at) {
    return elementAt(inner, weights,
                     {at[2], (y.taps - 1 - at[3]) * stride[0] + y.first + at[0],
                      (x.taps - 1 - at[4]) * stride[1] + x.first + at[1], at[5]});
  };
  Value taps = node.generate({y.count, x.count, filter[0], y.taps, x.taps, filter[3]},
                             getElementTypeOrSelf(weights), tap);
  taps = nn::reshape(builder, taps, {y.count * x.count * filter[0], y.taps, x.taps, filter[3]});
  if (y.missing || x.missing)
    padded = nn::slice(builder, padded, {0, y.missing, x.missing, 0},
                       {rest[0], rest[1] - y.missing, rest[2] - x.missing, rest[3]});
  Window window(node, padded, {y.taps, x.taps}, Shape(4), {1, 1}, {1, 1});
  const Shape &grid = window.shape;
  Value sums = nn::reshape(builder, convolve(node, window, taps),
                           {grid[0], grid[1], grid[2], y.count, x.count, filter[0]});
  return nn::transpose(builder, sums, {0, 1, 3, 2, 4, 5});
}

Value transposedConvolution(Node &node) {
  ImplicitLocOpBuilder &builder = node.builder;
  Value input = centered(node, 0, 4, 3), weights = centered(node, 1, 4, 4);
  Shape filter = nn::shapeOf(weights), stride = sizesIn(node, "stride");
  SmallVector<Phases, 2> rows = phasesOf(filter[1], stride[0]),
                         columns = phasesOf(filter[2], stride[1]);
  Shape border{0, rows[0].taps - 1, columns[0].taps - 1, 0};
  Value padded = pad(node, input, border, border);
  auto join = [&](ArrayRef<Phases> groups, int64_t axis, function_ref<Value(const Phases &)> part) {
    SmallVector<Value> parts = llvm::map_to_vector(groups, part);
    return parts.size() == 1 ? parts.front() : nn::concat(builder, parts, axis);
  };
  Value sums = join(rows, 2, [&](const Phases &y) {
    return join(columns, 4,
                [&](const Phases &x) { return convolvePhases(node, padded, weights, y, x); });
  });
  Shape grid = nn::shapeOf(sums),
        shape{grid[0], grid[1] * stride[0], grid[3] * stride[1], filter[0]};
  sums = nn::reshape(builder, sums, shape);

  // A negative padding crops.
  Shape low(4), high(4), offsets(4), padding = sizesIn(node, "out_pad");
  for (unsigned axis : {1, 2}) {
    const Size &before = padding[2 * axis - 2], &after = padding[2 * axis - 1];
    low[axis] = Size::max(before, 0);
    high[axis] = Size::max(after, 0);
    offsets[axis] = low[axis] - before;
    shape[axis] = (nn::sizeOf(input, axis) - 1) * stride[axis - 1] + filter[axis] + before + after;
    requireSize(builder, shape[axis]);
  }
  return addBias(node, nn::slice(builder, pad(node, sums, low, high), offsets, shape));
}

Value matmul(Node &node) {
  Value a = centered(node, 0, 3, 2), b = centered(node, 1, 3, 3);
  Shape left = nn::shapeOf(a);
  Value product =
      node.contract(a, b, node.einsum({"nhc", "ncw", "nhw"}), {left[0], left[1], nn::sizeOf(b, 2)},
                    accumulatorFor(node.resultElement()));
  return node.convert(product, node.resultElement());
}

/// Folds each window from `start` on. `body` gets an element and the result so far.
Value pool(Node &node, Value input, Value start, Value filler, ScalarBody body) {
  Shape kernel = sizesIn(node, "kernel");
  Window window(node, input, kernel, sizesIn(node, "pad"), node.integers("stride"), {1, 1}, filler);
  return nn::generic(node.builder, {window.input, nn::empty(node.builder, kernel, start.getType())},
                     nn::fill(node.builder, window.shape, start),
                     window.maps(window.inputAt(window.loop(3)), window.taps()),
                     [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
                       return body({Expr(inner, elements[0]), Expr(inner, elements[2])});
                     });
}

Value maxPool(Node &node) {
  Value start = identityOfExtreme(node, node.resultElement(), /*isMaximum=*/true);
  return pool(node, node.tensor(0, 4), start, start,
              [&](Scalars x) { return extreme(node, x[1], x[0], /*isMaximum=*/true); });
}

/// How many elements of each window are not padding.
Value countTaps(Node &node, ArrayRef<Size> result) {
  Shape kernel = sizesIn(node, "kernel"), padding = sizesIn(node, "pad"),
        input = nn::shapeOf(node[0]);
  Shape shape{1, result[1], result[2], 1};
  Type i32 = node.builder.getI32Type();
  if (padding == Shape(4))
    return nn::fill(
        node.builder, shape,
        arith::ConstantIntOp::create(node.builder, i32, *nn::product(kernel).constant()));
  return node.generate(shape, i32, [&](ImplicitLocOpBuilder &inner, ArrayRef<Size> at) {
    Size count = 1;
    for (unsigned axis : {0, 1}) {
      Size first = at[axis + 1] * node.integers("stride")[axis] - padding[2 * axis];
      count *= Size::min(first + kernel[axis], input[axis + 1]) - Size::max(first, 0);
    }
    return count.build(inner);
  });
}

Value averagePool(Node &node) {
  Type element = node.resultElement();
  Type wide = element.isFloat() ? accumulatorFor(element) : node.builder.getI32Type();
  Value sums = pool(node, centered(node, 0, 4, 1), zeroOf(node, wide), nullptr,
                    [&](Scalars x) { return x[1] + x[0].to(wide); });
  Value counts = countTaps(node, nn::shapeOf(sums));
  if (element.isFloat())
    return node.map({sums, counts}, element, [&](Scalars x) { return x[0] / x[1].to(wide); });

  // Integers are multiplied by a reciprocal of 31 bits.
  Type i64 = node.builder.getI64Type();
  Value shifts = node.map(
      counts, i64, [](Scalars x) { return 62 - (x[0] - 1).apply<math::CountLeadingZerosOp>(); });
  Value multipliers = node.map({counts, shifts}, wide, [&](Scalars x) {
    return (((1 << 30) + 1) << (x[1] - 30)) / x[0].to(i64);
  });
  Value zero = node.scalar(2);
  return node.map({sums, multipliers, shifts}, element, [&](Scalars x) {
    return saturate(applyScale(x[0], x[1], x[2]).to(wide) + Expr(x[0].builder(), zero).to(wide),
                    element);
  });
}

} // namespace

Window::Window(Node &node, Value unpadded, ArrayRef<Size> kernel, ArrayRef<Size> padding,
               ArrayRef<int64_t> strides, ArrayRef<int64_t> dilations, Value filler)
    : SlidingWindow{Shape(kernel), llvm::to_vector(strides), llvm::to_vector(dilations)},
      context(node.builder.getContext()) {
  Shape low(rank() + 2), high(rank() + 2);
  for (int64_t axis : llvm::seq(rank())) {
    low[axis + 1] = padding[2 * axis];
    high[axis + 1] = padding[2 * axis + 1];
  }
  input = pad(node, unpadded, low, high, filler);
  shape = nn::shapeOf(input);
  for (int64_t axis : llvm::seq(rank())) {
    Size &size = shape[axis + 1], span = extent(axis);
    require(node.builder, isAtMost(node.builder, span, size),
            "the window spans {} elements, but the padded input has {}", {span, size});
    size = countPositions(axis, size);
  }
}

SmallVector<AffineMap, 4> Window::convolutionMaps() const {
  AffineExpr channel = loop(shape.size() + rank());
  SmallVector<AffineExpr> ofWeights{resultAxes().back()};
  ofWeights.append(taps());
  ofWeights.push_back(channel);
  return maps(inputAt(channel), ofWeights);
}

/// One more loop, of one iteration, makes this something other than a plain convolution.
Value contractDirectly(Node &node, Value lhs, Value rhs, ArrayRef<AffineMap> maps,
                       ArrayRef<Size> shape, Type accumulator) {
  unsigned loops = maps.front().getNumDims();
  SmallVector<AffineMap> wider = llvm::map_to_vector(maps, [&](AffineMap map) {
    return AffineMap::get(loops + 1, 0, map.getResults(), map.getContext());
  });
  Value factors[] = {lhs, rhs};
  for (auto [factor, map] : llvm::zip(factors, wider)) {
    Shape sizes = nn::shapeOf(factor);
    sizes.insert(sizes.end() - 1, 1);
    factor = nn::reshape(node.builder, factor, sizes);
    map = map.insertResult(node.builder.getAffineDimExpr(loops), map.getNumResults() - 1);
  }
  return node.contract(factors[0], factors[1], wider, shape, accumulator);
}

Value addBias(Node &node, Value sums, unsigned position) {
  Value bias = node.tensor(position, 1);
  Shape shape(nn::shapeOf(sums).size(), 1);
  shape.back() = nn::sizeOf(bias, 0);
  return node.map({sums, nn::reshape(node.builder, bias, shape)}, node.resultElement(),
                  [](Scalars x) { return x[0] + x[1].to(x[0].element()); });
}

const OperatorTable kWindowOperators = {
    {"avg_pool2d", averagePool},
    {"conv2d", convolution<4>},
    {"conv3d", convolution<5>},
    {"depthwise_conv2d", depthwiseConvolution},
    {"matmul", matmul},
    {"max_pool2d", maxPool},
    {"transpose_conv2d", transposedConvolution},
};

} // namespace stickle::tosa_input
