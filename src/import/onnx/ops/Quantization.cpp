// ONNX's quantized operators. Products are exact, in int32.
#include "import/onnx/ops/Quantization.h"

#include "import/onnx/ops/Conversion.h"
#include "import/onnx/ops/Convolution.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Products.h"

namespace stickle::onnx {
namespace {

bool isByte(const Tensor &tensor) {
  return tensor.dtype().isInteger() && tensor.dtype().bits() <= 8;
}

/// QuantizeLinear's or DequantizeLinear's scale or zero point, made to broadcast to the input.
Tensor parameterOf(Node &node, size_t position) {
  Tensor input = node[0], parameter = position == 1 ? node[1] : node.optional(position);
  int64_t axis = node.integer("axis", 1), block = node.integer("block_size", 0);
  if (!parameter || parameter.count() == 1)
    return along(parameter ? parameter.flatten() : parameter, 0, 0);
  axis = input.axis(axis);
  StringRef role = position == 1 ? "the scale" : "the zero point";
  if (block == 0)
    return parameter.expectShape(input.dim(axis), role).alignAt(axis, input.rank());
  Shape blocks = input.shape();
  blocks[axis] = blocks[axis].ceilDiv(node.positive("block_size"));
  parameter = parameter.expectShape(blocks, role);
  return generate(input.shape(), [&](Scalars at) {
    at[axis] = at[axis] / block;
    return parameter.at(at);
  });
}

Tensor quantizeLinear(Node &node) {
  Tensor scale = parameterOf(node, 1), zeroPoint = parameterOf(node, 2);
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
  Tensor scale = parameterOf(node, 1), steps = centre(node[0], parameterOf(node, 2));
  DType dtype =
      node.dtype("output_dtype", scale.dtype().bits() > 8 ? scale.dtype() : DType::Float32);
  Tensor result = rescale(steps, scale).to(dtype);
  Shape fullRank = join({Shape(steps.rank() - scale.rank(), 1), scale.shape()});
  if (isByte(node[0]))
    result.quantized = std::make_shared<Quantized>(Quantized{steps, scale.reshape(fullRank)});
  return result;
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

Tensor centre(const Tensor &stored, const Tensor &zeroPoint) {
  DType wide = stored.dtype().isFloat() ? DType::Float32
               : isByte(stored)         ? DType::Int16
                                        : DType::Int32;
  if (!zeroPoint)
    return stored.to(wide);
  return map(stored, zeroPoint, [&](X x, X zero) { return x.to(wide) - zero.to(wide); });
}

Tensor rescale(const Tensor &steps, const Tensor &scale) {
  return map(steps, scale, [](X x, X factor) { return x.to(DType::Float32) * factor; });
}

Tensor store(const Tensor &steps, const Tensor &zeroPoint, DType dtype, bool saturate) {
  return map(steps, zeroPoint ? zeroPoint : Tensor::scalar(0), [&](X x, X zero) {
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
  return centre(stored, zeroPoint);
}

Tensor perRow(const Tensor &parameter) { return along(parameter, 0, 2); }
Tensor perColumn(const Tensor &parameter) { return along(parameter, 0, 1); }

Tensor integerMatmul(const Tensor &a, const Tensor &aZero, const Tensor &b, const Tensor &bZero) {
  return matmul(centreBytes(a, perRow(aZero)), centreBytes(b, perColumn(bZero)));
}

Tensor scaleOfProduct(const Tensor &input, const Tensor &weights, int64_t outputAxis,
                      const Size &terms) {
  if (!input.quantized || !weights.quantized || input.quantized->scale.count() != 1)
    return {};
  // This many terms of 255 × 255 fit in int32.
  constexpr int64_t kMaxTerms = 33'000;
  Tensor scale = weights.quantized->scale;
  if (scale.count() != scale.dim(outputAxis) || terms.constant().value_or(INT64_MAX) > kMaxTerms)
    return {};
  return scale.flatten() * input.quantized->scale.reshape({});
}

ArrayRef<Operator> quantizationOperators() {
  static const Operator kRows[] = {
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
  return kRows;
}

} // namespace stickle::onnx
