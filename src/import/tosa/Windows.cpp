// The operators that sum or compare over a window of a channels-last tensor, and matmul.
#include "dialect/nn/Ops.h"
#include "import/SlidingWindow.h"
#include "import/tosa/Node.h"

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

/// A window that slides over a padded input. The loops are the result's axes, then the window's
/// taps, and then any that the caller adds.
struct Window : SlidingWindow {
  Window(Node &node, Value unpadded, ArrayRef<Size> kernel, ArrayRef<Size> padding,
         ArrayRef<int64_t> strides, ArrayRef<int64_t> dilations, Value filler = {})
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

  AffineExpr loop(unsigned position) const { return getAffineDimExpr(position, context); }
  SmallVector<AffineExpr> loops(unsigned first, unsigned count) const {
    return llvm::map_to_vector(llvm::seq(first, first + count),
                               [&](unsigned n) { return loop(n); });
  }
  SmallVector<AffineExpr> resultAxes() const { return loops(0, shape.size()); }
  SmallVector<AffineExpr> taps() const { return loops(shape.size(), rank()); }
  SmallVector<AffineExpr> inputAt(AffineExpr channel) const {
    SmallVector<AffineExpr> read{loop(0)};
    read.append(subscripts(context, 1, shape.size()));
    read.push_back(channel);
    return read;
  }
  SmallVector<AffineMap, 4> maps(ArrayRef<AffineExpr> ofInput,
                                 ArrayRef<AffineExpr> ofKernel) const {
    return AffineMap::inferFromExprList({ofInput, ofKernel, resultAxes()}, context);
  }

  MLIRContext *context;
  Value input;
  /// Of the result; the last size starts as the input's channels.
  Shape shape;
};

Shape sizesIn(Node &node, StringRef attribute) { return Shape(node.integers(attribute)); }

Value addBias(Node &node, Value sums) {
  Value bias = node.tensor(2, 1);
  Shape shape(nn::shapeOf(sums).size(), 1);
  shape.back() = nn::sizeOf(bias, 0);
  return node.map({sums, nn::reshape(node.builder, bias, shape)}, node.resultElement(),
                  [](Scalars x) { return x[0] + x[1].to(x[0].element()); });
}

/// `weights` are [output channel, taps..., input channel].
Value convolve(Node &node, Window window, Value weights) {
  window.shape.back() = nn::sizeOf(weights, 0);
  AffineExpr channel = window.loop(window.shape.size() + window.rank());
  SmallVector<AffineExpr> ofWeights{window.resultAxes().back()};
  ofWeights.append(window.taps());
  ofWeights.push_back(channel);
  return node.contract(window.input, weights, window.maps(window.inputAt(channel), ofWeights),
                       window.shape, accumulatorFor(node.resultElement()));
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

/// The outputs at one offset within the stride are an ordinary convolution with every stride-th
/// tap, reversed. One convolution computes all offsets as channels, so no zeros are multiplied.
Value transposedConvolution(Node &node) {
  ImplicitLocOpBuilder &builder = node.builder;
  Value input = centered(node, 0, 4, 3), weights = centered(node, 1, 4, 4);
  Shape filter = nn::shapeOf(weights), stride = sizesIn(node, "stride");
  Size rows = filter[1].ceilDiv(stride[0]), columns = filter[2].ceilDiv(stride[1]);
  weights = pad(node, weights, Shape(4),
                {0, rows * stride[0] - filter[1], columns * stride[1] - filter[2], 0});
  auto tap = [&](ImplicitLocOpBuilder &inner, ArrayRef<Size> at) {
    return elementAt(inner, weights,
                     {at[2], (rows - 1 - at[3]) * stride[0] + at[0],
                      (columns - 1 - at[4]) * stride[1] + at[1], at[5]});
  };
  Value phases = node.generate({stride[0], stride[1], filter[0], rows, columns, filter[3]},
                               getElementTypeOrSelf(weights), tap);
  phases =
      nn::reshape(builder, phases, {stride[0] * stride[1] * filter[0], rows, columns, filter[3]});

  Window window(node, input, {rows, columns}, {rows - 1, rows - 1, columns - 1, columns - 1},
                {1, 1}, {1, 1});
  const Shape &grid = window.shape;
  Value sums = nn::reshape(builder, convolve(node, window, phases),
                           {grid[0], grid[1], grid[2], stride[0], stride[1], filter[0]});
  Shape shape{grid[0], grid[1] * stride[0], grid[2] * stride[1], filter[0]};
  sums = nn::reshape(builder, nn::transpose(builder, sums, {0, 1, 3, 2, 4, 5}), shape);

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
