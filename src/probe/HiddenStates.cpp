// Tells hidden states from class scores, since which element of a hidden state is the largest means
// nothing. A model does not say which is which. Scores that are taken for a state go unchecked, so
// in doubt an output holds scores, and a name never makes a state by itself.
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

/// A sum of squares is none.
bool isProduct(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || generic.getNumReductionLoops() == 0)
    return false;
  auto factors = nn::matchMultiplyAdd(generic);
  return factors && (*factors)[0].operand->get() != (*factors)[1].operand->get();
}

/// A layer that the accelerator cannot take whole is a loop by now.
bool isRecurrentLayer(Operation *op) {
  auto node = dyn_cast<nn::NodeLocAttr>(LocationAttr(op->getLoc()));
  return isa<nn::RecurrentOp>(op) ||
         (node && llvm::is_contained({"LSTM", "GRU", "RNN"}, node.getOp().getValue()));
}

template <typename... Steps> bool computes(Operation *op) {
  return op
      ->walk([](Operation *step) {
        return isa<Steps...>(step) ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

template <typename... Steps> bool endsIn(Value tensor) {
  auto generic = nn::View(tensor).source.getDefiningOp<linalg::GenericOp>();
  return generic && generic.getNumReductionLoops() == 0 &&
         isa_and_nonnull<Steps...>(
             generic.getBody()->getTerminator()->getOperand(0).getDefiningOp());
}

/// What a tensor is made of: the last products and recurrent layers, and the ops that follow them.
struct Tail {
  Tail(Value end, nn::ConstantAnalysis &constants) {
    SetVector<Value> reached(llvm::from_range, ArrayRef(end));
    for (size_t next = 0; next < reached.size(); ++next) {
      Value tensor = reached[next];
      if (!isa<TensorType>(tensor.getType()) || constants.isConstant(tensor))
        continue;
      Operation *op = tensor.getDefiningOp();
      if (op && (isProduct(op) || isRecurrentLayer(op))) {
        layers.insert(op);
      } else if (!op || isa<RegionBranchOpInterface>(op)) {
        reached.insert_range(nn::incomingValuesOf(tensor));
      } else if (!isa<tensor::EmptyOp, linalg::FillOp>(op)) {
        steps.push_back(op);
        reached.insert_range(op->getOperands());
      }
    }
  }

  bool givesProbabilities() const {
    return llvm::any_of(steps,
                        computes<linalg::SoftmaxOp, nn::SigmoidOp, math::ExpOp, nn::ForestOp>);
  }

  bool isRecurrent() const {
    return !layers.empty() && llvm::all_of(layers, isRecurrentLayer) &&
           llvm::all_of(steps, nn::movesData);
  }

  /// Whether it is divided by its own deviation or length. A cosine is divided by another tensor's.
  bool isNormalized(nn::ConstantAnalysis &constants) const {
    auto root = llvm::find_if(steps, computes<math::SqrtOp, math::RsqrtOp>);
    return root != steps.end() &&
           std::any_of(steps.begin(), root + 1, computes<arith::DivFOp, math::RsqrtOp>) &&
           Tail((*root)->getResult(0), constants).layers == layers;
  }

  DenseSet<Operation *> layers;
  /// Those nearest to the end come first.
  SmallVector<Operation *> steps;
};

bool isHiddenState(StringRef name, Value output, nn::ConstantAnalysis &constants) {
  auto isInName = [&](StringRef word) { return name.contains_insensitive(word); };
  auto type = cast<ShapedType>(output.getType());
  ArrayRef<int64_t> shape = type.getShape();
  // A convolutional classifier ends in [batch, classes, 1, 1].
  if (shape.size() == 4 && shape[2] == 1 && shape[3] == 1)
    shape = shape.take_front(2);
  if (!isa<FloatType>(type.getElementType()) || shape.size() < 2 || shape.back() == 1 ||
      llvm::any_of(kWordsOfScores, isInName) ||
      endsIn<arith::MaximumFOp, arith::MinimumFOp>(output))
    return false;
  Tail tail(output, constants);
  if (tail.givesProbabilities())
    return false;
  bool isSequence = shape.size() > 2, isNormalized = tail.isNormalized(constants);
  if (tail.isRecurrent() || (isSequence && isNormalized))
    return true;

  // Scores may show any one of these signs too.
  bool isResidualSum = isSequence && tail.layers.size() > 1;
  bool endsLikeState = isNormalized || isResidualSum || endsIn<math::TanhOp>(output);
  bool feedsLayer = llvm::any_of(nn::readersOf(nn::View(output).source), isProduct);
  return endsLikeState + feedsLayer + llvm::any_of(kWordsOfStates, isInName) >= 2;
}

} // namespace

std::set<std::string> findHiddenStates(ModuleOp module) {
  func::FuncOp main = nn::mainOf(module);
  nn::ConstantAnalysis constants;
  std::set<std::string> names;
  std::vector<nn::Port> ports = nn::signatureOf(main).outputs;
  // The results that follow these belong to a session.
  for (auto [port, output] : llvm::zip_first(ports, main.front().getTerminator()->getOperands()))
    if (isHiddenState(port.name, output, constants))
      names.insert(port.name);
  return names;
}

} // namespace stickle::probe
