// Operators that combine the elements of a sliding window, without weights.
#include "import/onnx/ops/Axes.h"
#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Window.h"
#include "import/onnx/values/Loops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace stickle::onnx {
namespace {

Window windowOfPool(Node &node) {
  int64_t rank = node[0].expectRankAtLeast(3, "the input").rank() - 2;
  if (node.integers("kernel_shape").empty())
    refuse("attribute 'kernel_shape' is empty");
  return {node, toShape(perAxis(node, "kernel_shape", rank, 1))};
}

struct Pool {
  explicit Pool(Node &node) : window(windowOfPool(node)) {
    bool ceilMode = node.flag("ceil_mode");
    window.slideOver(node[0].dims(2), ceilMode);
    statedHigh = window.high;
    for (int64_t axis : llvm::seq(ceilMode ? window.rank() : 0)) {
      Size reach = (window.output[axis] - 1) * window.strides[axis] + window.extent(axis);
      window.high[axis] =
          Size::max(window.high[axis], reach - window.low[axis] - node[0].dim(2 + axis));
    }
  }

  /// The loops over the windows of a padded tensor.
  LoopNest over(const Tensor &padded, Scalars initial) const {
    int64_t leading = padded.rank() - window.rank();
    Operand input{padded, join<Subscripts>(
                              {loopRange(0, leading),
                               window.subscripts(builder().getContext(), leading, padded.rank())})};
    Shape sizes = join({padded.dims(0, leading), window.output, window.kernel});
    return {sizes, {input}, loopRange(0, padded.rank()), std::move(initial)};
  }

  Tensor sum(const Tensor &padded) const {
    LoopNest nest = over(padded, {});
    return sumOver(nest.sizes, nest.inputs[0], nest.result);
  }

  Window window;
  /// The padding at the end, without what `ceil_mode` adds.
  Shape statedHigh;
};

/// The position in the whole input of the first maximum of each window. NaN beats any number.
Tensor locateMaxima(const Pool &pool, const Tensor &input, const Tensor &padded, bool columnMajor) {
  const Window &window = pool.window;
  Scalars initial{Scalar::lowest(input.dtype().promoted()), Scalar(-1).to(DType::Int64)};
  return iterate(pool.over(padded, initial), [&](const Point &point) {
    Scalar position = point.indices[0] * input.dim(1) + point.indices[1], inside = truth(true);
    for (int64_t step : llvm::seq(window.rank())) {
      int64_t axis = columnMajor ? window.rank() - 1 - step : step;
      Scalar index = point.indices[2 + axis] * window.strides[axis] - window.low[axis] +
                     point.indices[input.rank() + axis] * window.dilations[axis];
      inside = inside && index >= 0 && index < input.dim(2 + axis);
      position = position * input.dim(2 + axis) + index;
    }
    Scalar x = point.elements[0], best = point.totals[0];
    Scalar wins = inside && (point.totals[1] < 0 || !(x <= best || isNaN(best)));
    return Scalars{select(wins, x, best), select(wins, position, point.totals[1])};
  })[1];
}

/// ONNX does not say which of two zeros is greater, and leaving that open saves two instructions.
Scalars keepGreater(const Point &point) {
  Scalar greater = max(point.totals[0], point.elements[0]);
  if (greater.dtype().isFloat() && !greater.real())
    if (auto op = greater.value().getDefiningOp<arith::MaximumFOp>())
      op.setFastmath(arith::FastMathFlags::nsz);
  return {greater};
}

Tensors maxPool(Node &node) {
  Pool pool(node);
  Tensor input = node[0], padded = pool.window.pad(input, Scalar::lowest(input.dtype()));
  bool columnMajor = node.flag("storage_order");
  Tensor maxima =
      iterate(pool.over(padded, {Scalar::lowest(input.dtype().promoted())}), keepGreater)[0];
  return {maxima.to(input.dtype()),
          node.wants(1) ? locateMaxima(pool, input, padded, columnMajor) : Tensor()};
}

Tensor averagePool(Node &node) {
  Pool pool(node);
  const Window &window = pool.window;
  Tensor input = node[0], sums = pool.sum(window.pad(input, 0));
  Shape counted = input.dims(2), low = window.low, high = window.high;
  for (int64_t axis : llvm::seq(node.flag("count_include_pad") ? window.rank() : 0)) {
    counted[axis] += std::exchange(low[axis], 0) + pool.statedHigh[axis];
    high[axis] = high[axis] - pool.statedHigh[axis];
  }
  if (join({low, high}) == Shape(2 * window.rank(), 0))
    return (sums / nn::product(window.kernel)).to(input.dtype());
  Tensor counts = pool.sum(full(counted, Scalar(1).to(sums.dtype())).pad(low, high, 0));
  return (sums / counts).to(input.dtype());
}

/// The p-norm of the groups of elements that `sumGroups` adds up.
Tensor norm(Node &node, function_ref<Tensor(const Tensor &)> sumGroups) {
  double p = node.opset < 2 ? node.real("p", 2) : node.positive("p", 2);
  Tensor powers = map(node[0], [&](const Scalar &x) { return p == 2 ? x * x : pow(abs(x), p); });
  return map(sumGroups(powers), [&](const Scalar &x) {
    return (p == 2 ? sqrt(x) : pow(x, 1 / p)).to(node[0].dtype());
  });
}

Tensor lpPool(Node &node) {
  Pool pool(node);
  return norm(node, [&](const Tensor &powers) { return pool.sum(pool.window.pad(powers, 0)); });
}

Tensor globalLpPool(Node &node) {
  return norm(node, [](const Tensor &powers) { return sum(powers, axesFrom(powers, 2)); });
}

template <Tensor (*reduction)(const Tensor &, ArrayRef<int64_t>)> Tensor globalPool(Node &node) {
  return reduction(node[0], axesFrom(node[0], 2)).to(node[0].dtype());
}

/// The least shape that pools to the input's, unless the node states one.
Shape unpooledShape(Node &node) {
  Window window = windowOfPool(node);
  Tensor input = node[0];
  if (node.has(2))
    return checkedShape(node[2].expectShape(Size(input.rank()), "the shape").elements());
  Shape shape = input.dims(0, 2);
  for (auto [axis, stride] : llvm::enumerate(window.strides))
    shape.push_back(checkedSize((input.dim(2 + axis) - 1) * stride + window.kernel[axis] -
                                    window.low[axis] - window.high[axis],
                                "a size"));
  return shape;
}

/// The indices are positions in the whole result, as MaxPool's are in its whole input.
Tensor maxUnpool(Node &node) {
  Shape shape = unpooledShape(node);
  expectPossibleShape(shape);
  Size total = nn::product(shape);
  Tensor values = node[0].flatten();
  Tensor indices = node[1].expectShape(node[0].shape(), "the indices").flatten();
  require(Scalar(total) > 0 || Scalar(values.count()) == 0, "the result is empty");
  requireWithin(indices, 0, total - 1, "index");
  Tensor spread = update(zeros(total, values.dtype()), [&](const Buffer &out) {
    forEach(values.count(), [&](X i) { out.set(toPosition(indices.at(i), total), values.at(i)); });
  });
  return spread.reshape(shape);
}

Tensor localResponseNormalization(Node &node) {
  int64_t size = node.positive("size");
  double alpha = node.real("alpha", 1e-4), beta = node.real("beta", 0.75),
         bias = node.real("bias", 1);
  Tensor input = node[0].expectRankAtLeast(2, "the input");
  Shape low(input.rank(), 0), high = low;
  low[1] = (size - 1) / 2;
  high[1] = size / 2;
  Operand squares{(input * input).pad(low, high, 0), loopRange(0, input.rank())};
  squares.subscripts[1] = loop(1) + loop(input.rank());
  Tensor sums = sumOver(join({input.shape(), {size}}), squares, loopRange(0, input.rank()));
  return map(input, sums, [&](const Scalar &x, const Scalar &total) {
    return (x / pow(bias + alpha / size * total, beta)).to(x.dtype());
  });
}

} // namespace

const OperatorTable kPoolingOperators = {
    {"AveragePool", 1, averagePool},
    {"GlobalAveragePool", 1, globalPool<mean>},
    {"GlobalLpPool", 1, globalLpPool},
    {"GlobalMaxPool", 1, globalPool<maximum>},
    {"LpPool", 1, lpPool},
    {"LRN", 1, localResponseNormalization},
    {"MaxPool", 1, maxPool},
    {"MaxUnpool", 9, maxUnpool},
};

} // namespace stickle::onnx
