// One step of gradient descent. The inputs are the rate and the step's number; then the tensors,
// their gradients and each kind of running state. The outputs leave out the gradients.
#include "import/onnx/ops/OperatorTables.h"

namespace stickle::onnx {
namespace {

/// From a tensor, its regularized gradient and its states, to the new tensor and the new states.
using Update = function_ref<Tensors(const Tensor &x, const Tensor &gradient, Tensors states)>;

Tensors optimize(Node &node, size_t stateCount, Update update) {
  size_t count = node.outputCount() / (1 + stateCount);
  if (node.inputCount() != 2 + count * (2 + stateCount))
    refuse("{0} inputs do not go with {1} outputs", node.inputCount(), node.outputCount());
  double decay = node.real("norm_coefficient", 0);
  Tensors results(count * (1 + stateCount));
  for (size_t own : llvm::seq(count)) {
    auto input = [&](size_t group) { return node[2 + group * count + own]; };
    Tensors states = llvm::map_to_vector<2>(llvm::seq<size_t>(2, 2 + stateCount), input);
    for (auto [group, next] :
         llvm::enumerate(update(input(0), input(0) * decay + input(1), states)))
      results[group * count + own] = next.to(input(0).dtype());
  }
  return results;
}

Tensors adagrad(Node &node) {
  Scalar step = node[1].item().to(DType::Float32);
  Scalar rate = node[0].item() / (1 + step * node.real("decay_factor", 0));
  double epsilon = node.real("epsilon", 1e-6);
  return optimize(node, 1, [&](const Tensor &x, const Tensor &gradient, Tensors states) {
    Tensor squares = states[0] + gradient * gradient;
    return Tensors{x - gradient * rate / (map(squares, sqrt) + epsilon), squares};
  });
}

Tensors adam(Node &node) {
  double alpha = node.real("alpha", 0.9), beta = node.real("beta", 0.999);
  double epsilon = node.real("epsilon", 1e-6), kept = 1 - node.real("norm_coefficient_post", 0);
  Scalar step = node[1].item().to(DType::Float32);
  Tensor rate = map(node[0], [&](X given) {
    return select(step > 0, given * sqrt(1 - pow(beta, step)) / (1 - pow(alpha, step)), given);
  });
  return optimize(node, 2, [&](const Tensor &x, const Tensor &gradient, Tensors states) {
    Tensor mean = states[0] * alpha + gradient * (1 - alpha);
    Tensor squares = states[1] * beta + gradient * gradient * (1 - beta);
    return Tensors{(x - mean * rate / (map(squares, sqrt) + epsilon)) * kept, mean, squares};
  });
}

Tensors momentum(Node &node) {
  double alpha = node.real("alpha");
  Scalar beta = select(node[1].item() > 0, node.real("beta"), 1.0), rate = node[0].item();
  bool looksAhead = node.choice("mode", {"standard", "nesterov"}) == "nesterov";
  return optimize(node, 1, [&](const Tensor &x, const Tensor &gradient, Tensors states) {
    Tensor velocity = states[0] * alpha + gradient * beta;
    return Tensors{x - (looksAhead ? gradient + velocity * alpha : velocity) * rate, velocity};
  });
}

} // namespace

const OperatorTable kOptimizerOperators = {
    {"ai.onnx.preview.training.Adagrad", 1, adagrad},
    {"ai.onnx.preview.training.Adam", 1, adam},
    {"ai.onnx.preview.training.Momentum", 1, momentum},
};

} // namespace stickle::onnx
