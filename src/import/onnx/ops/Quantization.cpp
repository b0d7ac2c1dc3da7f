// ONNX's quantized operators. Products are exact, in int32.
#include "import/onnx/ops/Quantization.h"

#include "import/onnx/ops/Conversion.h"
#include "import/onnx/ops/Convolution.h"
#include "import/onnx/ops/Families.h"
#include "import/onnx/ops/Products.h"

namespace stickle::onnx {
namespace {

bool isByte(const Tensor &tensor) {
  return tensor.element().isInteger() && tensor.element().bits() <= 8;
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
  Element element = node.element("output_dtype", zeroPoint ? zeroPoint.element() : Element::UInt8);
  Element precision = node.element(
      "precision",
      scale.element().isFloat() && scale.element().bits() > 8 ? scale.element() : Element::Float32);
  Tensor steps = map(node[0], scale, [&](X x, X divisor) {
    return (x.to(precision) / divisor.to(precision)).to(precision);
  });
  return store(steps, zeroPoint, element, node.flag("saturate", true));
}

Tensor dequantizeLinear(Node &node) {
  Tensor scale = parameterOf(node, 1), steps = centre(node[0], parameterOf(node, 2));
  Element element =
      node.element("output_dtype", scale.element().bits() > 8 ? scale.element() : Element::Float32);
  Tensor result = rescale(steps, scale).to(element);
  Shape fullRank = join({Shape(steps.rank() - scale.rank(), 1), scale.shape()});
  if (isByte(node[0]))
    result.quantized = std::make_shared<Quantized>(Quantized{steps, scale.reshape(fullRank)});
  return result;
}

Tensor qLinearMatMul(Node &node) {
  Tensor sums = node[0].element().isFloat()
                    ? matmul(centre(node[0], perRow(node[2])), centre(node[3], perColumn(node[5])))
                    : integerMatmul(node[0], node[2], node[3], node[5]);
  Tensor scale = perRow(node[1]) * perColumn(node[4]) / perRow(node[6]);
  return store(rescale(sums, scale), perRow(node[7]), node[7].element());
}

Tensor integerConvolution(Node &node, size_t xZero, size_t w, size_t wZero) {
  return convolve(centreBytes(node[0], along(node.optional(xZero), 1, node[0].rank())),
                  centreBytes(node[w], along(node.optional(wZero), 0, node[w].rank())),
                  windowOfWeights(node, node[w]), node.positive("group", 1));
}

Tensor qLinearConv(Node &node) {
  Tensor sums = addPerChannel(integerConvolution(node, 2, 3, 5), node.optional(8));
  Tensor scale = along(node[4] * node[1].item() / node[6].item(), 1, sums.rank());
  return store(rescale(sums, scale), Tensor::scalar(node[7].item()), node[7].element());
}

} // namespace

Tensor centre(const Tensor &stored, const Tensor &zeroPoint) {
  Element wide = stored.element().isFloat() ? Element::Float32
                 : isByte(stored)           ? Element::Int16
                                            : Element::Int32;
  if (!zeroPoint)
    return stored.to(wide);
  return map(stored, zeroPoint, [&](X x, X zero) { return x.to(wide) - zero.to(wide); });
}

Tensor rescale(const Tensor &steps, const Tensor &scale) {
  return map(steps, scale, [](X x, X factor) { return x.to(Element::Float32) * factor; });
}

Tensor store(const Tensor &steps, const Tensor &zeroPoint, Element element, bool saturate) {
  return map(steps, zeroPoint ? zeroPoint : Tensor::scalar(0), [&](X x, X zero) {
    if (element.isFloat())
      return toFloat(zero.real() == 0 ? x : x + zero.to(Element::Float32), element, saturate);
    Scalar whole = round(x) + zero.to(Element::Float32), least = Scalar::lowest(element).size();
    return select(whole > least, min(whole, Scalar::highest(element).size()), least).to(element);
  });
}

Tensor along(const Tensor &parameter, int64_t axis, int64_t rank) {
  if (!parameter || parameter.rank() > 1)
    return parameter;
  return parameter.count() == 1 ? parameter.reshape({}) : parameter.alignAt(axis, rank);
}

Tensors quantizeByRange(const Tensor &input) {
  Scalar zero = Scalar(0).to(Element::Float32);
  Tensors range = iterate(reductionOver(input, axesFrom(input), {zero, zero}), [](const Point &p) {
    return Scalars{min(p.totals[0], p.elements[0]), max(p.totals[1], p.elements[0])};
  });
  Tensor scale = map(range[0], range[1],
                     [](X low, X high) { return select(low == high, 1, (high - low) / 255); });
  Tensor zeroPoint = store(range[0] * -1 / scale, {}, Element::UInt8);
  return {store(input / scale, zeroPoint, Element::UInt8), scale, zeroPoint};
}

Tensor centreBytes(const Tensor &stored, const Tensor &zeroPoint) {
  if (!isByte(stored))
    reject("expected 8-bit integers, but found {0}", stored.element().name());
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
