// Arithmetic, logic and activations.
#include "dialect/nn/Ops.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/values/Strings.h"

namespace stickle::onnx {
namespace {

template <typename Function> Scalar binary(X x, X y) { return Function()(x, y); }

/// The sum of any number of inputs, or their like.
template <Operator::Binary combine> Tensor foldInputs(Node &node) {
  Tensors inputs = node.inputs();
  Tensor total = inputs.front();
  for (auto [position, input] : llvm::enumerate(llvm::drop_begin(inputs))) {
    // Each input may add to the expressions of the total's sizes.
    if (position > 0)
      total = total.restate(
          [](const Size &size) { return nameIfLong(builder(), size).value_or(size); });
    total = map(total, input, combine);
  }
  return total.to(inputs.front().dtype());
}

/// For the operators that are defined on integers by way of real numbers.
Scalar viaFloats(X x, function_ref<Scalar(X)> function) {
  return x.dtype().isFloat() ? function(x) : function(x.to(DType::Float64)).to(x.dtype());
}

Scalar power(X x, X y) {
  if (y.real() == 1)
    return x;
  if (y.real() == 2)
    return x * x;
  if (y.real() == 3)
    return x * x * x;
  if (x.dtype().isFloat() || y.dtype().isFloat())
    return viaFloats(x, [&](X base) { return pow(base, y.to(base.dtype().promoted())); });
  // Squaring stays exact past 2^53. A power whose exponent has a higher bit set overflows anyway,
  // unless its base is 0, 1 or -1.
  constexpr int kExponentBits = 6;
  Scalar result = Scalar(1).to(x.dtype()), square = x;
  for (int bit = 0; bit < kExponentBits; ++bit, square = square * square)
    result = select((y & 1 << bit) != 0, result * square, result);
  return select((y >> kExponentBits) == 0 || abs(x) == 1, result, 0);
}

Tensor mod(Node &node) {
  bool truncates = node.flag("fmod");
  return mapPairs(node, [&](X x, X y) { return truncates ? x % y : floorMod(x, y); });
}

Tensor bitShift(Node &node) {
  bool left = node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return mapPairs(node, [&](X x, X y) {
    // Any other amount shifts all the bits out, and leaves what was shifted in.
    Scalar isInRange = y >= 0 && y < x.dtype().bits();
    return left ? select(isInRange, x << y, 0) : select(isInRange, x >> y, select(x < 0, -1, 0));
  });
}

Tensor isInf(Node &node) {
  bool negative = node.flag("detect_negative", true), positive = node.flag("detect_positive", true);
  return map(node[0], [&](X x) {
    return (truth(negative) && x == -HUGE_VAL) || (truth(positive) && x == HUGE_VAL);
  });
}

Tensor equal(Node &node) {
  return holdsStrings(node[0]) ? equalStrings(node[0], node[1])
                               : mapPairs(node, binary<std::equal_to<>>);
}

Tensor where(Node &node) {
  return mapAll({node[0], node[1], node[2]},
                [](ArrayRef<Scalar> x) { return select(x[0], x[1], x[2]); });
}

Tensor clip(Node &node) {
  auto bound = [&](StringRef name, size_t position) -> std::optional<Scalar> {
    if (node.opset < 11 && node.hasAttribute(name))
      return Scalar(node.real(name)).to(node[0].dtype());
    return node.has(position) ? std::optional(node[position].item()) : std::nullopt;
  };
  std::optional<Scalar> low = bound("min", 1), high = bound("max", 2);
  return mapElements(node[0], [&](X x) {
    Scalar raised = low ? max(x, *low) : x;
    return high ? min(raised, *high) : raised;
  });
}

Tensor prelu(Node &node) {
  Tensor input = node[0], slope = node[1];
  if (node.opset < 7 && slope.rank() == 1 && input.rank() > 1)
    slope = slope.alignAt(1, input.rank());
  return map(input, slope, [](X x, X a) { return select(x < 0, a * x, x).to(x.dtype()); });
}

Operator::Unary geluOf(Node &node) {
  bool exact = node.choice("approximate", {"none", "tanh"}) == "none";
  return exact ? apply<nn::GeluOp> : apply<nn::TanhGeluOp>;
}

Tensor shrink(Node &node) {
  double bias = node.real("bias", 0), lambda = node.real("lambd", 0.5);
  auto shrunk = [&](X x) { return select(x < -lambda, x + bias, select(x > lambda, x - bias, 0)); };
  return mapElements(node[0], [&](X x) { return viaFloats(x, shrunk); });
}

/// An activation with an `alpha` attribute.
Tensor withAlpha(Node &node, double fallback, function_ref<Scalar(X x, double alpha)> body) {
  double alpha = node.real("alpha", fallback);
  return mapElements(node[0], [&](X x) { return body(x, alpha); });
}

Scalar leakyRelu(X x, double alpha) { return select(x < 0, alpha * x, x); }
Scalar swish(X x, double alpha) { return x * sigmoid(alpha * x); }
Scalar thresholdedRelu(X x, double alpha) { return select(x > alpha, x, 0); }
Scalar elu(X x, double alpha) { return select(x < 0, alpha * apply<math::ExpM1Op>(x), x); }

Tensor selu(Node &node) {
  bool isFirst = node.opset < 6;
  double gamma = node.real("gamma", isFirst ? 1.0507 : 1.05070102214813232421875);
  return withAlpha(node, isFirst ? 1.6732 : 1.67326319217681884765625,
                   [&](X x, double alpha) { return gamma * elu(x, alpha); });
}

Scalar celu(X x, double alpha) {
  return max(x, 0) + min(alpha * apply<math::ExpM1Op>(x / alpha), 0);
}

Tensor hardSigmoid(Node &node) {
  double beta = node.real("beta", 0.5);
  return withAlpha(node, 0.2, [&](X x, double alpha) { return clamp(alpha * x + beta, 0, 1); });
}

/// The activation of the first input times the second, which does not broadcast.
Tensor gated(Node &node, function_ref<Scalar(X)> activation) {
  return map(node[0], node[1].expectShape(node[0].shape(), "B"),
             [&](X gate, X value) { return (activation(gate) * value).to(gate.dtype()); });
}

Tensor swiGlu(Node &node) {
  double alpha = node.real("alpha", 1);
  return gated(node, [&](X x) { return swish(x, alpha); });
}

Tensor average(Node &node) {
  return mapElements(foldInputs<binary<std::plus<>>>(node),
                     [&](X x) { return x / node.inputCount(); });
}

} // namespace

const OperatorTable kElementwiseOperators = {
    {"Abs", 1, abs},
    {"Acos", 7, apply<math::AcosOp>},
    {"Acosh", 9, apply<math::AcoshOp>},
    {"Add", 1, binary<std::plus<>>},
    {"And", 1, binary<std::logical_and<>>},
    {"Asin", 7, apply<math::AsinOp>},
    {"Asinh", 9, apply<math::AsinhOp>},
    {"Atan", 7, apply<math::AtanOp>},
    {"Atanh", 9, apply<math::AtanhOp>},
    {"BitShift", 11, bitShift},
    {"BitwiseAnd", 18, binary<std::bit_and<>>},
    {"BitwiseNot", 18, [](X x) { return x ^ -1; }},
    {"BitwiseOr", 18, binary<std::bit_or<>>},
    {"BitwiseXor", 18, binary<std::bit_xor<>>},
    {"Ceil", 1, ceil},
    {"Celu", 12, [](Node &node) { return withAlpha(node, 1, celu); }},
    {"Clip", 1, clip},
    {"Cos", 7, cos},
    {"Cosh", 9, apply<math::CoshOp>},
    {"Div", 1, binary<std::divides<>>},
    {"Elu", 1, [](Node &node) { return withAlpha(node, 1, elu); }},
    {"Equal", 1, equal},
    {"Erf", 9, [](X x) { return viaFloats(x, apply<math::ErfOp>); }},
    {"Exp", 1, exp},
    {"Expm1", 29, apply<math::ExpM1Op>},
    {"Floor", 1, floor},
    {"GeGLU", 29, [](Node &node) { return gated(node, geluOf(node)); }},
    {"Gelu", 20, [](Node &node) { return mapElements(node[0], geluOf(node)); }},
    {"Greater", 1, binary<std::greater<>>},
    {"GreaterOrEqual", 12, binary<std::greater_equal<>>},
    {"HardSigmoid", 1, hardSigmoid},
    {"HardSwish", 14, [](X x) { return x * clamp(x * (1.0 / 6) + 0.5, 0, 1); }},
    {"IsInf", 10, isInf},
    {"IsNaN", 9, isNaN},
    {"LeakyRelu", 1, [](Node &node) { return withAlpha(node, 0.01, leakyRelu); }},
    {"Less", 1, binary<std::less<>>},
    {"LessOrEqual", 12, binary<std::less_equal<>>},
    {"Log", 1, log},
    {"Log1p", 29, apply<math::Log1pOp>},
    {"Max", 1, foldInputs<max>},
    {"Mean", 1, average},
    {"Min", 1, foldInputs<min>},
    {"Mish", 18, [](X x) { return x * tanh(softplus(x)); }},
    {"Mod", 10, mod},
    {"Mul", 1, binary<std::multiplies<>>},
    {"Neg", 1, [](X x) { return -x; }},
    {"Not", 1, [](X x) { return !x; }},
    {"Or", 1, binary<std::logical_or<>>},
    {"Pow", 1, power},
    {"PRelu", 1, prelu},
    {"Reciprocal", 1, [](X x) { return 1.0 / x; }},
    {"Relu", 1, [](X x) { return max(x, 0); }},
    {"Round", 11, round},
    {"Selu", 1, selu},
    {"Shrink", 9, shrink},
    {"Sigmoid", 1, sigmoid},
    {"Sign", 9, [](X x) { return select(x > 0, 1, select(x < 0, -1, x)); }},
    {"Sin", 7, sin},
    {"Sinh", 9, apply<math::SinhOp>},
    {"Softplus", 1, softplus},
    {"Softsign", 1, [](X x) { return x / (1 + abs(x)); }},
    {"Sqrt", 1, sqrt},
    {"Sub", 1, binary<std::minus<>>},
    {"Sum", 1, foldInputs<binary<std::plus<>>>},
    {"SwiGLU", 28, swiGlu},
    {"Swish", 24, [](Node &node) { return withAlpha(node, 1, swish); }},
    {"Tan", 7, apply<math::TanOp>},
    {"Tanh", 1, tanh},
    {"ThresholdedRelu", 1, [](Node &node) { return withAlpha(node, 1, thresholdedRelu); }},
    {"Where", 9, where},
    {"Xor", 1, binary<std::bit_xor<>>},
};

} // namespace stickle::onnx
