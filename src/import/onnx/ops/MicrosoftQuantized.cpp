// The quantized operators that ONNX Runtime's tools write.
#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Products.h"
#include "import/onnx/ops/Quantization.h"
#include "import/onnx/values/Bits.h"
#include "ir/NarrowWeights.h"

namespace stickle::onnx {
namespace {

// In the QLinear operators, each tensor is followed by its scale and its zero point.

Tensor loadTriple(Node &node, size_t first) {
  return dequantize(node[first], perColumn(node.optional(first + 2)), perColumn(node[first + 1]));
}

Tensor storeByPair(Node &node, const Tensor &reals, size_t scale, DType dtype) {
  Tensor zeroPoint = perColumn(node.optional(scale + 1));
  return store(reals / perColumn(node[scale]), zeroPoint, zeroPoint ? zeroPoint.dtype() : dtype);
}

template <typename Combine> Tensor qLinearPair(Node &node) {
  return storeByPair(node, Combine()(loadTriple(node, 0), loadTriple(node, 3)), 6, node[0].dtype());
}

Tensor qLinear(Node &node, function_ref<Tensor(const Tensor &)> function) {
  return storeByPair(node, function(loadTriple(node, 0)), 3, node[0].dtype());
}

Tensor qLinearGlobalAveragePool(Node &node) {
  Integers axes = axesFrom(node[0].expectRankAtLeast(3, "the input"), 2);
  if (node.flag("channels_last"))
    axes.back() = 1;
  return qLinear(node, [&](const Tensor &x) { return mean(x, axes); });
}

Tensor qLinearActivation(StringRef name, Node &node) {
  return qLinear(node, [&](const Tensor &reals) { return importAs(name, node, {reals})[0]; });
}

/// A standard operator, on a first input whose channels may come last.
Tensor importInLayout(StringRef name, Node &node, Tensors inputs, bool channelsAreLast) {
  int64_t channels = channelsAreLast ? -1 : 1;
  inputs[0] = inputs[0].moveAxis(channels, 1);
  return importAs(name, node, inputs)[0].moveAxis(1, channels);
}

Tensor qLinearAveragePool(Node &node) {
  return qLinear(node, [&](const Tensor &reals) {
    return importInLayout("AveragePool", node, {reals}, node.flag("channels_last"));
  });
}

Tensor qLinearConv(Node &node) {
  return importInLayout("QLinearConv", node, node.firstInputs(9), node.flag("channels_last"));
}

Tensor nhwcMaxPool(Node &node) { return importInLayout("MaxPool", node, {node[0]}, true); }

Tensor qLinearWhere(Node &node) {
  Tensor reals = importAs("Where", node, {node[0], loadTriple(node, 1), loadTriple(node, 4)})[0];
  return storeByPair(node, reals, 7, node[1].dtype());
}

Tensor qLinearSoftmax(Node &node) {
  int64_t axis = node[0].axis(node.integer("axis", -1));
  int64_t merged = node.integer("opset") < 13 ? node[0].rank() - axis : 1;
  return qLinear(node, [&](const Tensor &x) {
    return softmax(x.mergeAxes(axis, merged), axis).reshape(x.shape());
  });
}

Tensor qLinearConcat(Node &node) {
  Tensors parts{loadTriple(node, 2)};
  for (size_t first = 5; first < node.inputCount(); first += 3)
    parts.push_back(loadTriple(node, first));
  return storeByPair(node, concat(parts, node.integer("axis")), 0, node[2].dtype());
}

Tensor qGemm(Node &node) {
  Transposed transposed{node.flag("transA"), node.flag("transB")};
  Tensor sums = matmul(centreBytes(node[0].expectRank(2, "A"), perColumn(node[2])),
                       centreBytes(node[3], along(node[5], transposed.rhs ? 0 : 1, 2)), transposed);
  Tensor reals = rescale(node.has(6) ? sums + node[6] : sums,
                         node[4] * node[1].item() * node.real("alpha", 1));
  return node.has(7) ? storeByPair(node, reals, 7, node[0].dtype()) : reals;
}

Tensor matMulIntegerToFloat(Node &node) {
  Tensor reals = rescale(integerMatmul(node[0], node.optional(4), node[1], node.optional(5)),
                         perColumn(node[2]) * perColumn(node[3]));
  return (node.has(6) ? reals + node[6] : reals).to(node[2].dtype());
}

Tensor dynamicQuantizeMatMul(Node &node) {
  Tensors a = quantizeByRange(node[0]);
  Tensor reals =
      rescale(integerMatmul(a[0], a[2], node[1], node.optional(3)), a[1] * perColumn(node[2]));
  return node.has(4) ? reals + node[4] : reals;
}

/// Lets the products of dequantized weights round their other factor to integers.
Tensor allowRounding(const Tensor &weights) {
  if (std::optional<nn::Dequantization> match = nn::matchDequantization(weights.value()))
    match->op.walk(
        [](nn::DequantizeOp op) { op->setAttr(nn::kAllowsRoundingAttr, builder().getUnitAttr()); });
  return weights;
}

Tensors dynamicQuantizeLstm(Node &node) {
  Tensors inputs = node.firstInputs(8);
  for (size_t weights : {1, 2}) {
    auto parameter = [&](size_t position) { return node[position].unsqueeze(1).alignAt(0, 3); };
    Tensor reals = dequantize(node[weights].expectRank(3, "the weights"),
                              parameter(7 + 2 * weights), parameter(6 + 2 * weights));
    inputs[weights] = allowRounding(reals).moveAxis(1, 2);
  }
  return importAs("LSTM", node, inputs);
}

Tensors qEmbedLayerNormalization(Node &node) {
  // The three tables, gamma and beta. Their scales follow the other inputs, then their zero points.
  Tensors inputs = node.firstInputs(8);
  for (size_t own : llvm::seq(2, 7))
    if (inputs[own])
      inputs[own] = dequantize(node[own], node[own + 11], node[own + 6]);
  return importAs("com.microsoft.EmbedLayerNormalization", node, inputs);
}

// Weights of a few bits each, with a scale for each block of them.

int64_t bitsPerWeight(Node &node) {
  int64_t bits = node.positive("bits", 4);
  if (8 % bits != 0)
    refuse("a byte does not hold a whole number of {0}-bit weights", bits);
  return bits;
}

/// Numbers of this shape, where each row along the last axis fills `rowBytes`.
Tensor unpackRows(const Tensor &bytes, int64_t bits, Shape shape, const Size &rowBytes) {
  Size length = std::exchange(shape.back(), rowBytes);
  Tensor numbers = unpackBits(bytes.reshapeChecked(shape), bits);
  shape.back() *= 8 / bits;
  return numbers.reshape(shape).sliceAxis(-1, 0, length);
}

Tensor matMulNBits(Node &node) {
  int64_t bits = bitsPerWeight(node), block = node.positive("block_size");
  if (block * bits % 8 != 0 || node.has(4))
    refuse("only blocks of whole bytes without `g_idx` are supported");
  Size k = node.positive("K"), n = node.positive("N"), blocks = k.ceilDiv(block);
  Tensor stored = unpackRows(node[1], bits, {n, k}, blocks * (block * bits / 8));
  Tensor scales = node[2].reshapeChecked({n, blocks}), zeroPoints = node.optional(3);
  if (!zeroPoints) {
    zeroPoints = Tensor::scalar(Scalar(1 << (bits - 1)).to(stored.dtype()));
  } else if (zeroPoints.dtype().isFloat()) {
    zeroPoints = zeroPoints.reshapeChecked({n, blocks});
  } else {
    zeroPoints = unpackRows(zeroPoints, bits, {n, blocks}, (blocks * bits).ceilDiv(8));
  }
  Tensor weights =
      dequantize(stored, zeroPoints, scales, DType::Float32, {.axis = 1, .size = block});
  // Levels 3 and 4 allow bfloat16 and bytes, both of which 16-bit integers are more exact than.
  if (node.integer("accuracy_level", 0) >= 3)
    allowRounding(weights);
  Tensor product = matmul(node[0], weights, {.rhs = true});
  return (node.has(5) ? product + node[5] : product).to(node[0].dtype());
}

Tensor gatherBlockQuantized(Node &node) {
  Tensor data = node[0].expectRankAtLeast(1, "the data").expectIntegers("the data");
  if (data.dtype().bits() > 8)
    refuse("the data must have at most 8 bits, not {0}", data.dtype().bits());
  int64_t axis = data.axis(node.integer("quantize_axis", 1));
  int64_t bits = bitsPerWeight(node), block = node.positive("block_size", 128);
  // The 4-bit types have an element for each number; bytes hold several.
  bool isPacked = data.dtype() == DType::UInt8;
  int64_t perElement = isPacked ? 8 / bits : 1;
  Shape shape = data.shape();
  shape.back() *= perElement;
  Shape blocks = shape;
  blocks[axis] = blocks[axis].ceilDiv(block);
  Tensor scales = node[2].expectFloats("the scales").expectShape(blocks, "the scales");
  blocks.back() = blocks.back().ceilDiv(perElement);
  Tensor zeroPoints = node.has(3) ? node[3].expectShape(blocks, "the zero points") : Tensor();

  if (isPacked) {
    data = unpackRows(data, bits, shape, data.dim(-1));
    zeroPoints =
        zeroPoints ? unpackRows(zeroPoints, bits, scales.shape(), blocks.back()) : Tensor();
  }
  return gatherWith(shape, node[1], data.axis(node.integer("gather_axis", 0)), [&](Scalars at) {
    Scalar number = data.at(at);
    at[axis] = at[axis] / block;
    Scalar zero = zeroPoints ? zeroPoints.at(at) : isPacked ? 1 << (bits - 1) : 0;
    return dequantize(number, zero, scales.at(at), scales.dtype());
  });
}

/// What the codes of bitsandbytes' FP4 and NF4 types stand for (Dettmers and others, "QLoRA").
constexpr double kCodeBooks[2][16] = {
    {0, 1. / 192, 2. / 3, 1, 1. / 3, 0.5, 1. / 6, 0.25, -0., -1. / 192, -2. / 3, -1, -1. / 3, -0.5,
     -1. / 6, -0.25},
    {-1, -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0,
     0.079580300, 0.16093020, 0.24611230, 0.33791524, 0.44070983, 0.56261700, 0.72295684, 1}};

Tensor matMulBnb4(Node &node) {
  node.ignore({"training_mode"});
  Size k = node.positive("K"), n = node.positive("N"), block = node.positive("block_size");
  Tensor packed = node[1].reshapeChecked((n * k).ceilDiv(2));
  Tensor scales = node[2].reshapeChecked((n * k).ceilDiv(block));
  Tensor book =
      Tensor::of(llvm::to_vector_of<Scalar>(kCodeBooks[node.flag("quant_type")]), DType::Float32);
  Tensor weights = generate(n * k, [&](Scalars i) {
    // Here the first of a byte's two numbers is in the high bits.
    Scalar byte = packed.at(i[0] / 2).to(DType::Int32);
    return book.at(select(i[0] % 2 == 0, byte >> 4, byte & 15)) * scales.at(i[0] / block);
  });
  return matmul(node[0], weights.reshape({n, k}), {.rhs = node.flag("transB", true)})
      .to(node[0].dtype());
}

constexpr StringRef kInFloats = "computed in floats";

} // namespace

const OperatorTable kMicrosoftQuantizedOperators = {
    {"com.microsoft.DequantizeLinear", 1,
     [](Node &node) { return importAs("DequantizeLinear", node); }},
    {"com.microsoft.DynamicQuantizeLSTM", 1, dynamicQuantizeLstm,
     "rounds the data to 16 bits, not 8"},
    {"com.microsoft.DynamicQuantizeMatMul", 1, dynamicQuantizeMatMul},
    {"com.microsoft.GatherBlockQuantized", 1, gatherBlockQuantized},
    {"com.microsoft.MatMulBnb4", 1, matMulBnb4, kInFloats},
    {"com.microsoft.MatMulIntegerToFloat", 1, matMulIntegerToFloat},
    {"com.microsoft.MatMulNBits", 1, matMulNBits, "no `g_idx`"},
    {"com.microsoft.NhwcMaxPool", 1, nhwcMaxPool},
    {"com.microsoft.QEmbedLayerNormalization", 1, qEmbedLayerNormalization},
    {"com.microsoft.QGemm", 1, qGemm},
    {"com.microsoft.QLinearAdd", 1, qLinearPair<std::plus<>>},
    {"com.microsoft.QLinearAveragePool", 1, qLinearAveragePool},
    {"com.microsoft.QLinearConcat", 1, qLinearConcat},
    {"com.microsoft.QLinearConv", 1, qLinearConv},
    {"com.microsoft.QLinearGlobalAveragePool", 1, qLinearGlobalAveragePool},
    {"com.microsoft.QLinearLeakyRelu", 1,
     [](Node &node) { return qLinearActivation("LeakyRelu", node); }},
    {"com.microsoft.QLinearMul", 1, qLinearPair<std::multiplies<>>},
    {"com.microsoft.QLinearSigmoid", 1,
     [](Node &node) { return qLinearActivation("Sigmoid", node); }},
    {"com.microsoft.QLinearSoftmax", 1, qLinearSoftmax},
    {"com.microsoft.QLinearWhere", 1, qLinearWhere},
    {"com.microsoft.QuantizeLinear", 1,
     [](Node &node) { return importAs("QuantizeLinear", node); }},
};

} // namespace stickle::onnx
