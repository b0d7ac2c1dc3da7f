// The fused activations, products and normalizations that ONNX Runtime's optimizers leave in files,
// taken apart again.
#include "import/onnx/ops/Microsoft.h"

#include "dialect/nn/Ops.h"
#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/Normalization.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Products.h"

namespace stickle::onnx {
namespace {

template <typename Op> Tensor biasedGelu(Node &node) {
  return map(plusOptional(node[0], node.optional(1)), apply<Op>).to(node[0].dtype());
}

Tensor quickGelu(Node &node) {
  double alpha = node.real("alpha", 1.702);
  return mapElements(node[0], [&](X x) { return x * sigmoid(alpha * x); });
}

Tensor fusedMatMul(Node &node) {
  auto factor = [&](size_t position, StringRef batchIsTransposed) {
    return node.flag(batchIsTransposed) ? node[position].moveAxis(0, -2) : node[position];
  };
  Tensor product = matmul(factor(0, "transBatchA"), factor(1, "transBatchB"),
                          {node.flag("transA"), node.flag("transB")});
  return (product * node.real("alpha", 1)).to(node[0].dtype());
}

/// What FusedConv or FusedGemm may apply, with its two parameters.
using Activation = Scalar (*)(X x, double a, double b);
constexpr std::pair<StringRef, Activation> kActivations[] = {
    {"", [](X x, double, double) { return x; }},
    {"Celu",
     [](X x, double a, double) { return select(x < 0, a * apply<math::ExpM1Op>(x / a), x); }},
    {"Clip", [](X x, double a, double b) { return clamp(x, a, b); }},
    {"Elu", [](X x, double a, double) { return select(x < 0, a * apply<math::ExpM1Op>(x), x); }},
    {"HardSigmoid", [](X x, double a, double b) { return clamp(a * x + b, 0, 1); }},
    {"HardSwish", [](X x, double, double) { return x * clamp(x * (1.0 / 6) + 0.5, 0, 1); }},
    {"LeakyRelu", [](X x, double a, double) { return select(x < 0, a * x, x); }},
    {"ParametricSoftplus", [](X x, double a, double b) { return a * softplus(b * x); }},
    {"Relu", [](X x, double, double) { return max(x, 0); }},
    {"ScaledTanh", [](X x, double a, double b) { return a * tanh(b * x); }},
    {"Selu",
     [](X x, double a, double b) { return b * select(x < 0, a * apply<math::ExpM1Op>(x), x); }},
    {"Sigmoid", [](X x, double, double) { return sigmoid(x); }},
    {"Softplus", [](X x, double, double) { return softplus(x); }},
    {"Softsign", [](X x, double, double) { return x / (1 + abs(x)); }},
    {"Tanh", [](X x, double, double) { return tanh(x); }},
    {"ThresholdedRelu", [](X x, double a, double) { return select(x > a, x, 0); }},
};

/// Missing parameters are 0.
Tensor activate(Node &node, const Tensor &input, SmallVector<double> parameters) {
  parameters.resize(2);
  auto names = llvm::to_vector(llvm::make_first_range(kActivations));
  size_t row = llvm::find(names, node.choice("activation", names)) - names.begin();
  return mapElements(
      input, [&](X x) { return kActivations[row].second(x, parameters[0], parameters[1]); });
}

Tensor fusedConv(Node &node) {
  Tensor sums = plusOptional(importAs("Conv", node), node.optional(3));
  return activate(node, sums, node.reals("activation_params")).to(node[0].dtype());
}

Tensor fusedGemm(Node &node) {
  // Selu calls its second parameter gamma.
  double second = node.real("activation_gamma", node.real("activation_beta", 0));
  return activate(node, importAs("Gemm", node), {node.real("activation_alpha", 0), second});
}

constexpr double kEpsilon = 1e-12;

Tensors skipLayerNormalization(Node &node) {
  Tensor total = plusOptional(node[0], node.optional(4)) + node[1];
  Standardized standard(total, total.axis(-1), node.real("epsilon", kEpsilon));
  return {standard.rescale(node[2], node.optional(3)).to(node[0].dtype()), standard.average,
          standard.inverseDeviation, total.to(node[0].dtype())};
}

/// The factor that divideByRms applies.
Tensor inverseRms(const Tensor &input, ArrayRef<int64_t> axes, double epsilon) {
  return map(mean(input * input, axes), [&](X square) { return 1 / sqrt(square + epsilon); });
}

Tensors simplifiedLayerNormalization(Node &node) {
  Tensors results{importAs("RMSNormalization", node)};
  if (node.wants(1)) {
    Integers axes = axesFrom(node[0], node[0].axis(node.integer("axis", -1)));
    results.push_back(inverseRms(node[0], axes, node.real("epsilon", 1e-5))
                          .to(node.dtype("stash_type", DType::Float32)));
  }
  return results;
}

Tensors skipSimplifiedLayerNormalization(Node &node) {
  Tensor total = plusOptional(node[0], node.optional(3)) + node[1];
  double epsilon = node.real("epsilon", kEpsilon);
  Tensor output = divideByRms(total, total.axis(-1), epsilon) * node[2];
  // The mean is what was subtracted, which is nothing.
  return {output.to(node[0].dtype()),
          node.wants(1) ? zeros(join({total.dims(0, -1), {1}}), DType::Float32) : Tensor(),
          node.wants(2) ? inverseRms(total, total.axis(-1), epsilon) : Tensor(),
          total.to(node[0].dtype())};
}

Tensors embedLayerNormalization(Node &node) {
  node.ignore({"mask_index_type"});
  Tensor ids = node[0].expectRank(2, "input_ids");
  Tensor positions = node.has(8) ? node[8] : iota(ids.dim(1));
  Tensor total = gather(node[2], ids, 0) + gather(node[3], positions, 0);
  if (node.has(1))
    total = total + gather(node[4], node[1].expectShape(ids.shape(), "segment_ids"), 0);
  Tensor output =
      Standardized(total, total.axis(-1), node.real("epsilon", kEpsilon)).rescale(node[5], node[6]);
  Tensor lengths = zeros(ids.dim(0), DType::Int32);
  if (node.has(7)) {
    Tensor mask = node[7].expectShape(ids.shape(), "the mask");
    lengths = sum(map(mask, [](X x) { return (x == 1).to(DType::Int32); }), 1).flatten();
  }
  return {output.to(node[2].dtype()), lengths, total.to(node[2].dtype())};
}

} // namespace

Tensor plusOptional(const Tensor &tensor, const Tensor &term) {
  return term ? tensor + term : tensor;
}

const OperatorTable kMicrosoftOperators = {
    {"com.microsoft.BiasGelu", 1, biasedGelu<nn::GeluOp>},
    {"com.microsoft.EmbedLayerNormalization", 1, embedLayerNormalization},
    {"com.microsoft.FastGelu", 1, biasedGelu<nn::TanhGeluOp>},
    {"com.microsoft.FusedConv", 1, fusedConv},
    {"com.microsoft.FusedGemm", 1, fusedGemm},
    {"com.microsoft.FusedMatMul", 1, fusedMatMul},
    {"com.microsoft.Gelu", 1, biasedGelu<nn::GeluOp>},
    {"com.microsoft.QuickGelu", 1, quickGelu},
    {"com.microsoft.SkipLayerNormalization", 1, skipLayerNormalization},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, skipSimplifiedLayerNormalization},
    // ONNX Runtime writes this into the default domain, at any opset.
    {"SimplifiedLayerNormalization", 1, simplifiedLayerNormalization},
};

} // namespace stickle::onnx
