// Tells hidden states from class scores, since which element of a hidden state is the largest means
// nothing. A model does not say which is which, so this goes by an output's name and, failing that,
// by the ops between it and the last products.
#include "probe/Passes.h"

#include "dialect/nn/Ops.h"
#include "ir/Constants.h"
#include "ir/Generics.h"
#include "ir/Incoming.h"
#include "ir/Signature.h"
#include "ir/Views.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace stickle::probe {
namespace {

constexpr StringLiteral kWordsOfScores[] = {"logit", "score", "prob"};
constexpr StringLiteral kWordsOfStates[] = {"hidden", "state",   "embed",    "pooler",
                                            "latent", "present", "key_value"};

/// Whether `op` may be the last layer of a classifier.
bool mayGiveScores(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return generic ? generic.getNumReductionLoops() > 0 && nn::matchMultiplyAdd(generic)
                 : isa<linalg::SoftmaxOp, nn::ForestOp>(op);
}

/// The root of a variance or of a length, which is taken to normalize.
bool takesRoot(Operation *op) {
  return op
      ->walk([](Operation *step) {
        return isa<math::SqrtOp, math::RsqrtOp>(step) ? WalkResult::interrupt()
                                                      : WalkResult::advance();
      })
      .wasInterrupted();
}

bool endsInActivation(Value output) {
  auto generic = nn::View(output).source.getDefiningOp<linalg::GenericOp>();
  return generic && generic.getNumReductionLoops() == 0 &&
         isa_and_nonnull<math::TanhOp, arith::MaximumFOp, nn::GeluOp, nn::TanhGeluOp>(
             generic.getBody()->getTerminator()->getOperand(0).getDefiningOp());
}

bool isComputedAsState(Value output, bool isSequence, nn::ConstantAnalysis &constants) {
  if (endsInActivation(output))
    return true;
  SetVector<Value> reached(llvm::from_range, ArrayRef(output));
  int64_t layers = 0;
  for (size_t next = 0; next < reached.size(); ++next) {
    Value tensor = reached[next];
    if (!isa<TensorType>(tensor.getType()) || constants.isConstant(tensor))
      continue;
    Operation *op = tensor.getDefiningOp();
    if (!op || isa<RegionBranchOpInterface>(op))
      reached.insert_range(nn::incomingValuesOf(tensor));
    else if (mayGiveScores(op))
      ++layers;
    else if (isa<nn::RecurrentOp>(op) || takesRoot(op))
      return true;
    else
      reached.insert_range(op->getOperands());
  }
  // Scores for each token come from one product. A sum of several is a residual stream.
  return isSequence && layers != 1;
}

} // namespace

std::set<std::string> findHiddenStates(ModuleOp module) {
  func::FuncOp main = nn::mainOf(module);
  nn::ConstantAnalysis constants;
  std::set<std::string> names;
  std::vector<nn::Port> ports = nn::signatureOf(main).outputs;
  // The results that follow these belong to a session.
  for (auto [port, output] : llvm::zip_first(ports, main.front().getTerminator()->getOperands())) {
    auto isInName = [name = StringRef(port.name)](StringRef word) {
      return name.contains_insensitive(word);
    };
    ArrayRef<int64_t> shape = cast<ShapedType>(output.getType()).getShape();
    // A convolutional classifier ends in [batch, classes, 1, 1].
    if (shape.size() == 4 && shape[2] == 1 && shape[3] == 1)
      shape = shape.take_front(2);
    if (shape.size() < 2 || shape.back() == 1 || llvm::any_of(kWordsOfScores, isInName))
      continue;
    if (llvm::any_of(kWordsOfStates, isInName) ||
        isComputedAsState(output, shape.size() > 2, constants))
      names.insert(port.name);
  }
  return names;
}

} // namespace stickle::probe
