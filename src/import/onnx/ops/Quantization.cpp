// ONNX's quantized operators. Products are exact, in int32.
#include "import/onnx/ops/Quantization.h"

#include "import/onnx/ops/Convolution.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Products.h"
#include "ir/Dequantization.h"
#include "ir/Generics.h"

#include "llvm/ADT/ScopeExit.h"

namespace stickle::onnx {
namespace {

bool isByte(const Tensor &tensor) {
  return tensor.dtype().isInteger() && tensor.dtype().bits() <= 8;
}

/// Whether nn.dequantize takes such numbers.
bool isQuantizedInteger(DType dtype) { return dtype.isInteger() && dtype.bits() <= 32; }

Tensor orZero(const Tensor &zeroPoint) { return zeroPoint ? zeroPoint : Tensor::scalar(0); }

Blocks blocksOf(Node &node) { return {node.integer("axis", 1), node.integer("block_size", 0)}; }

/// QuantizeLinear's or DequantizeLinear's scale or zero point. Unless it has an element for each
/// block, it broadcasts to the input.
Tensor parameterOf(Node &node, size_t position) {
  Tensor input = node[0], parameter = position == 1 ? node[1] : node.optional(position);
  Blocks blocks = blocksOf(node);
  if (!parameter || parameter.count() == 1)
    return along(parameter ? parameter.flatten() : parameter, 0, 0);
  int64_t axis = input.axis(blocks.axis);
  StringRef role = position == 1 ? "the scale" : "the zero point";
  if (blocks.size == 0)
    return parameter.expectShape(input.dim(axis), role).alignAt(axis, input.rank());
  Shape shape = input.shape();
  shape[axis] = shape[axis].ceilDiv(node.positive("block_size"));
  return parameter.expectShape(shape, role);
}

Operand readPerBlock(const Tensor &parameter, Blocks blocks) {
  if (parameter.rank() == 0)
    return {parameter, {}};
  Subscripts subscripts = loopRange(0, parameter.rank());
  AffineExpr &blocked = subscripts[parameter.axis(blocks.axis)];
  blocked = blocked.floorDiv(blocks.size);
  return {parameter, subscripts};
}

/// A parameter that broadcasts to `shape`, because each block's element is repeated.
Tensor repeatBlocks(const Tensor &parameter, const Shape &shape, Blocks blocks) {
  if (!parameter || blocks.size == 0 || parameter.rank() == 0)
    return parameter;
  return generate(shape, [&](Scalars at) {
    Scalar &blocked = at[parameter.axis(blocks.axis)];
    blocked = blocked / blocks.size;
    return parameter.at(at);
  });
}

/// A null tensor if it is absent. `dequantize` reads it with NumPy's broadcasting.
Tensor tensorOf(const nn::Dequantization &match, const nn::Dequantization::Parameter &parameter) {
  if (!parameter)
    return {};
  Value value = parameter.operand ? parameter.operand->get() : parameter.scalar;
  Type type = getElementTypeOrSelf(value);
  DType dtype = type == getElementTypeOrSelf(match.stored->get())
                    ? DType::integer(match.bits, match.isUnsigned)
                    : DType::of(type);
  return parameter.operand ? Tensor(value, dtype) : Tensor::scalar(Scalar(value, dtype));
}

/// Bytes with scales that are not per block.
std::optional<nn::Dequantization> matchScaledBytes(const Tensor &tensor) {
  std::optional<nn::Dequantization> match = nn::matchDequantization(tensor.value());
  bool suits = match && match->bits <= 8 && match->scale &&
               llvm::none_of(match->op.getIndexingMapsArray(), nn::hasWindow);
  return suits ? match : std::nullopt;
}

/// The centred integers of `tensor`. They are the work of the node that dequantizes them.
Tensor centreInPlaceOf(const Tensor &tensor, nn::Dequantization match) {
  OpBuilder::InsertionGuard guard(builder());
  llvm::scope_exit restore([around = builder().getLoc()] { builder().setLoc(around); });
  builder().setInsertionPoint(match.op);
  builder().setLoc(match.op.getLoc());
  Tensor stored(match.stored->get(), DType::integer(match.bits, match.isUnsigned));
  return centre(stored.reshape(tensor.shape()), tensorOf(match, match.zeroPoint));
}

Tensor quantizeLinear(Node &node) {
  Tensor scale = repeatBlocks(parameterOf(node, 1), node[0].shape(), blocksOf(node));
  Tensor zeroPoint = repeatBlocks(parameterOf(node, 2), node[0].shape(), blocksOf(node));
  DType dtype = node.dtype("output_dtype", zeroPoint ? zeroPoint.dtype() : DType::UInt8);
  DType precision =
      node.dtype("precision", scale.dtype().isFloat() && scale.dtype().bits() > 8 ? scale.dtype()
                                                                                  : DType::Float32);
  Tensor steps = map(node[0], scale, [&](X x, X divisor) {
    return (x.to(precision) / divisor.to(precision)).to(precision);
  });
  return store(steps, zeroPoint, dtype, node.flag("saturate", true));
}

Tensor dequantizeLinear(Node &node) {
  Tensor scale = parameterOf(node, 1), zeroPoint = parameterOf(node, 2);
  DType dtype =
      node.dtype("output_dtype", scale.dtype().bits() > 8 ? scale.dtype() : DType::Float32);
  return dequantize(node[0], zeroPoint, scale, dtype, blocksOf(node));
}

Tensor qLinearMatMul(Node &node) {
  Tensor sums = node[0].dtype().isFloat()
                    ? matmul(centre(node[0], perRow(node[2])), centre(node[3], perColumn(node[5])))
                    : integerMatmul(node[0], node[2], node[3], node[5]);
  Tensor scale = perRow(node[1]) * perColumn(node[4]) / perRow(node[6]);
  return store(rescale(sums, scale), perRow(node[7]), node[7].dtype());
}

Tensor integerConvolution(Node &node, size_t xZero, size_t w, size_t wZero) {
  return convolve(centreBytes(node[0], along(node.optional(xZero), 1, node[0].rank())),
                  centreBytes(node[w], along(node.optional(wZero), 0, node[w].rank())),
                  windowOfWeights(node, node[w]), node.positive("group", 1));
}

Tensor qLinearConv(Node &node) {
  Tensor sums = addPerChannel(integerConvolution(node, 2, 3, 5), node.optional(8));
  Tensor scale = along(node[4] * node[1].item() / node[6].item(), 1, sums.rank());
  return store(rescale(sums, scale), Tensor::scalar(node[7].item()), node[7].dtype());
}

} // namespace

Scalar dequantize(X stored, X zeroPoint, const std::optional<Scalar> &scale, DType result) {
  DType dtype = stored.dtype(), other = zeroPoint.dtype();
  Value zero;
  if (zeroPoint.integer() != 0)
    zero = zeroPoint.to(other == dtype || other.isFloat() ? other : DType::Int32).value();
  Value number = stored.value(), factor = scale ? scale->value() : Value();
  return {nn::DequantizeOp::create(builder(), result.type(), number, zero, factor,
                                   dtype.isUnsigned(), dtype.bits())
              .getResult(),
          result};
}

Tensor dequantize(const Tensor &stored, const Tensor &zeroPoint, const Tensor &scale, DType result,
                  Blocks blocks) {
  // A known number or list stays known, since it may be a bound, an exponent or the like.
  bool isResolved = stored.isKnown() && (stored.rank() < 2 || stored.count() == 1);
  if (isResolved || !isQuantizedInteger(stored.dtype()) || !scale.dtype().isFloat() ||
      !result.isFloat()) {
    Tensor factor = repeatBlocks(scale, stored.shape(), blocks);
    return rescale(centre(stored, repeatBlocks(zeroPoint, stored.shape(), blocks)), factor)
        .to(result);
  }
  Tensor zero = orZero(zeroPoint);
  auto body = [&](ArrayRef<Scalar> x) { return dequantize(x[0], x[1], x[2], result); };
  if (blocks.size == 0)
    return mapAll({stored, zero, scale}, body);
  Subscripts axes = loopRange(0, stored.rank());
  return iterate({stored.shape(),
                  {{stored, axes}, readPerBlock(zero, blocks), readPerBlock(scale, blocks)},
                  axes},
                 [&](const Point &point) { return Scalars{body(point.elements)}; })[0];
}

Tensor centre(const Tensor &stored, const Tensor &zeroPoint) {
  Tensor zero = orZero(zeroPoint);
  bool inFloats = stored.dtype().isFloat() || zero.dtype().isFloat();
  DType wide = inFloats ? DType::Float32 : isByte(stored) ? DType::Int16 : DType::Int32;
  if (!zeroPoint && (inFloats || stored.dtype() == wide))
    return stored.to(wide);
  return map(stored, zero, [&](X x, X z) {
    if (inFloats || !isQuantizedInteger(x.dtype()) || (x.integer() && z.integer()))
      return x.to(wide) - z.to(wide);
    return dequantize(x, z, std::nullopt, wide);
  });
}

Tensor rescale(const Tensor &steps, const Tensor &scale) {
  return map(steps, scale, [](X x, X factor) { return x.to(DType::Float32) * factor; });
}

Tensor store(const Tensor &steps, const Tensor &zeroPoint, DType dtype, bool saturate) {
  return map(steps, orZero(zeroPoint), [&](X x, X zero) {
    if (dtype.isFloat())
      return toFloat(zero.real() == 0 ? x : x + zero.to(DType::Float32), dtype, saturate);
    Scalar whole = round(x) + zero.to(DType::Float32), least = Scalar::lowest(dtype).size();
    return select(whole > least, min(whole, Scalar::highest(dtype).size()), least).to(dtype);
  });
}

Tensor along(const Tensor &parameter, int64_t axis, int64_t rank) {
  if (!parameter || parameter.rank() > 1)
    return parameter;
  return parameter.count() == 1 ? parameter.reshape({}) : parameter.alignAt(axis, rank);
}

Tensors quantizeByRange(const Tensor &input) {
  Scalar zero = Scalar(0).to(DType::Float32);
  Tensors range = iterate(reductionOver(input, axesFrom(input), {zero, zero}), [](const Point &p) {
    return Scalars{min(p.totals[0], p.elements[0]), max(p.totals[1], p.elements[0])};
  });
  Tensor scale = map(range[0], range[1],
                     [](X low, X high) { return select(low == high, 1, (high - low) / 255); });
  Tensor zeroPoint = store(range[0] * -1 / scale, {}, DType::UInt8);
  return {store(input / scale, zeroPoint, DType::UInt8), scale, zeroPoint};
}

Tensor centreBytes(const Tensor &stored, const Tensor &zeroPoint) {
  if (!isByte(stored))
    refuse("expected 8-bit integers, but found {0}", stored.dtype().name());
  return centre(stored, zeroPoint ? zeroPoint.expectIntegers("the zero point") : zeroPoint);
}

Tensor perRow(const Tensor &parameter) { return along(parameter, 0, 2); }
Tensor perColumn(const Tensor &parameter) { return along(parameter, 0, 1); }

Tensor integerMatmul(const Tensor &a, const Tensor &aZero, const Tensor &b, const Tensor &bZero) {
  return matmul(centreBytes(a, perRow(aZero)), centreBytes(b, perColumn(bZero)));
}

std::optional<IntegerProduct> matchIntegerProduct(const Tensor &input, const Tensor &weights,
                                                  int64_t outputAxis, const Size &terms) {
  // This many terms of 255 × 255 fit in int32.
  constexpr int64_t kMaxTerms = 33'000;
  std::optional<nn::Dequantization> x = matchScaledBytes(input), w = matchScaledBytes(weights);
  if (!x || !w || terms.constant().value_or(INT64_MAX) > kMaxTerms)
    return std::nullopt;
  Tensor inputScale = tensorOf(*x, x->scale), scale = tensorOf(*w, w->scale);
  scale = scale.reshape(join({Shape(weights.rank() - scale.rank(), 1), scale.shape()}));
  if (inputScale.count() != 1 || scale.count() != scale.dim(outputAxis))
    return std::nullopt;
  return IntegerProduct{centreInPlaceOf(input, *x), centreInPlaceOf(weights, *w),
                        scale.flatten() * inputScale.reshape({})};
}

const OperatorTable kQuantizationOperators = {
    {"ConvInteger", 10, [](Node &node) { return integerConvolution(node, 2, 1, 3); }},
    {"DequantizeLinear", 10, dequantizeLinear},
    {"DynamicQuantizeLinear", 11, [](Node &node) { return quantizeByRange(node[0]); }},
    {"MatMulInteger", 10,
     [](Node &node) {
       return integerMatmul(node[0], node.optional(2), node[1], node.optional(3));
     }},
    {"QLinearConv", 10, qLinearConv},
    {"QLinearMatMul", 10, qLinearMatMul},
    {"QuantizeLinear", 10, quantizeLinear},
};

} // namespace stickle::onnx
