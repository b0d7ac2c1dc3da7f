// RNN, GRU and LSTM. The plain forms become nn.recurrent, and the others its time loop at once.
#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/OperatorTables.h"
#include "ir/Recurrence.h"

namespace stickle::onnx {
namespace {

using Kind = nn::Recurrence::Kind;

struct Activation {
  StringRef name;
  Scalar (*function)(X x, double alpha, double beta);
  /// The defaults of the parameters that the function has.
  std::optional<double> alpha, beta;
};

const Activation kActivations[] = {
    {"Sigmoid", [](X x, double, double) { return sigmoid(x); }},
    {"Tanh", [](X x, double, double) { return tanh(x); }},
    {"Relu", [](X x, double, double) { return max(x, 0); }},
    {"Softsign", [](X x, double, double) { return x / (1 + abs(x)); }},
    {"Softplus", [](X x, double, double) { return softplus(x); }},
    {"Affine", [](X x, double a, double b) { return a * x + b; }, 1, 0},
    {"LeakyRelu", [](X x, double a, double) { return select(x < 0, a * x, x); }, 0.01},
    {"ThresholdedRelu", [](X x, double a, double) { return select(x > a, x, 0); }, 1},
    {"ScaledTanh", [](X x, double a, double b) { return a * tanh(b * x); }, 1, 1},
    {"HardSigmoid", [](X x, double a, double b) { return clamp(a * x + b, 0, 1); }, 0.2, 0.5},
    {"Elu", [](X x, double a, double) { return select(x < 0, a * apply<math::ExpM1Op>(x), x); }, 1},
};

SmallVector<StringRef> defaultActivations(Kind kind, int64_t directions) {
  SmallVector<StringRef> names;
  for (int64_t direction = 0; direction < directions; ++direction) {
    if (kind != Kind::Plain)
      names.push_back("Sigmoid");
    names.append(kind == Kind::Lstm ? 2 : 1, "Tanh");
  }
  return names;
}

/// Each activation that has a parameter takes the next of those given.
SmallVector<Activation> readActivations(Node &node, ArrayRef<StringRef> defaults) {
  SmallVector<StringRef> names = node.texts("activations");
  if (names.empty())
    names.assign(defaults.begin(), defaults.end());
  if (names.size() < defaults.size())
    refuse("there are {0} activations, but {1} are needed", names.size(), defaults.size());
  SmallVector<double> alphas = node.reals("activation_alpha"),
                      betas = node.reals("activation_beta");
  auto takeNext = [](std::optional<double> &parameter, SmallVector<double> &given) {
    if (parameter && !given.empty()) {
      parameter = given.front();
      given.erase(given.begin());
    }
  };
  SmallVector<Activation> chosen;
  for (StringRef name : ArrayRef(names).take_front(defaults.size())) {
    const auto *known = llvm::find_if(
        kActivations, [&](const Activation &own) { return own.name.equals_insensitive(name); });
    if (known == std::end(kActivations))
      refuse("'{0}' is not an activation", name);
    chosen.push_back(*known);
    takeNext(chosen.back().alpha, alphas);
    takeNext(chosen.back().beta, betas);
  }
  return chosen;
}

/// Checks the node's inputs, and gives them time-major and with every default filled in.
void readOperands(Node &node, bool batchFirst, nn::Recurrence &layer) {
  Tensor x = node[0].expectRank(3, "X").expectFloats("X").promoted();
  x = batchFirst ? x.moveAxis(0, 1) : x;
  Size directions = layer.directions(), gates = layer.gates(), batch = x.dim(1);
  Size hidden = node.hasAttribute("hidden_size") ? node.positive("hidden_size") : node[2].dim(-1);
  Size features = node[1].dim(-1);
  auto operand = [&](size_t position, const Shape &shape, StringRef role) {
    return node[position].expectShape(shape, role).to(x.dtype());
  };
  auto operandOrZeros = [&](size_t position, const Shape &shape, StringRef role) {
    return node.has(position) ? operand(position, shape, role) : zeros(shape, x.dtype());
  };
  auto state = [&](size_t position, StringRef role) {
    return batchFirst ? operandOrZeros(position, {batch, directions, hidden}, role).moveAxis(0, 1)
                      : operandOrZeros(position, {directions, batch, hidden}, role);
  };
  layer.x = x.expectDim(2, features, "X").value();
  layer.weights = operand(1, {directions, gates * hidden, features}, "W").value();
  layer.hiddenWeights = operand(2, {directions, gates * hidden, hidden}, "R").value();
  layer.bias = operandOrZeros(3, {directions, 2 * gates * hidden}, "B").value();
  layer.initialH = state(5, "initial_h").value();
  if (node.has(4)) {
    Tensor lengths = node[4].expectShape(batch, "sequence_lens");
    requireWithin(lengths, 0, x.dim(0), "length");
    layer.lengths = lengths.to(DType::Int32).value();
  }
  if (layer.kind != Kind::Lstm)
    return;
  layer.initialC = state(6, "initial_c").value();
  if (node.has(7))
    layer.peepholes = operand(7, {directions, 3 * hidden}, "P").value();
}

SmallVector<Value> buildWhole(const nn::Recurrence &layer, DType dtype) {
  Shape state = nn::shapeOf(layer.initialH);
  SmallVector<Value> outputs{empty(join({{nn::sizeOf(layer.x, 0)}, state}), dtype).value()};
  outputs.append(layer.initialC ? 2 : 1, empty(state, dtype).value());
  return nn::RecurrentOp::create(builder(), ValueRange(outputs).getTypes(),
                                 layer.initialC ? nn::Cell::Lstm : nn::Cell::Gru, layer.direction,
                                 layer.x, layer.weights, layer.hiddenWeights, layer.bias,
                                 layer.initialH, layer.initialC, layer.lengths, outputs)
      .getResults();
}

template <Kind kind> Tensors recurrent(Node &node) {
  node.ignore({"output_sequence"});
  nn::Recurrence layer{.kind = kind};
  layer.direction =
      *nn::symbolizeDirection(node.choice("direction", {"forward", "reverse", "bidirectional"}));
  layer.resetsFirst = kind == Kind::Gru && !node.flag("linear_before_reset");
  layer.couplesGates = kind == Kind::Lstm && node.flag("input_forget");
  bool batchFirst = node.flag("layout");
  readOperands(node, batchFirst, layer);

  DType dtype = node[0].dtype().promoted();
  SmallVector<StringRef> defaults = defaultActivations(kind, layer.directions());
  SmallVector<Activation> activations = readActivations(node, defaults);
  double limit = node.real("clip", HUGE_VAL);
  auto activate = [&](ImplicitLocOpBuilder &inner, unsigned direction, unsigned role, Value input) {
    BuilderScope scope(inner);
    const Activation &own = activations[direction * defaults.size() / layer.directions() + role];
    Scalar x(input, dtype);
    // The cell state is not a gate, and is not clipped.
    if (limit != HUGE_VAL && role != 2)
      x = clamp(x, -limit, limit);
    return own.function(x, own.alpha.value_or(0), own.beta.value_or(0)).value();
  };
  bool isPlain = kind != Kind::Plain && !layer.resetsFirst && !layer.couplesGates &&
                 !layer.peepholes && limit == HUGE_VAL &&
                 std::ranges::equal(activations, defaults, {}, &Activation::name);

  Tensors results;
  for (Value value : isPlain ? buildWhole(layer, dtype)
                             : nn::buildTimeLoop(builder(), layer, activate, node.wants(0))) {
    Tensor result = value ? Tensor(value, dtype).to(node[0].dtype()) : Tensor();
    results.push_back(batchFirst && result ? result.moveAxis(-2, 0) : result);
  }
  return results;
}

} // namespace

const OperatorTable kRecurrentOperators = {
    {"GRU", 1, recurrent<Kind::Gru>},
    {"LSTM", 1, recurrent<Kind::Lstm>},
    {"RNN", 1, recurrent<Kind::Plain>},
};

} // namespace stickle::onnx
