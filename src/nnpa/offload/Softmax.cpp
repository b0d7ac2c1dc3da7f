// Softmax and its logarithm. The hub has no op for the latter, so the last of its steps stands for
// all of them, and the others fall out of use:
//
//   s = x - max(x);  s - log(sum(exp(s)))   →   zhigh.Softmax(x) {act_func = "ACT_LOG"}
#include "ir/Generics.h"
#include "ir/Nodes.h"
#include "nnpa/offload/Costs.h"
#include "nnpa/offload/OffloadMatch.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace stickle::nnpa {
namespace {

using linalg::GenericOp;

/// The softmax of `reader`'s first operand.
OffloadMatch matchRows(Operation *reader, int64_t axis, StringRef activation, Level level) {
  Shape shape = nn::shapeOf(reader->getOperand(0));
  if (shape[axis].constant() > maxShape(level).dim1)
    return OffloadMatch::refuse("its rows are longer than the accelerator's, and cannot be split",
                                "shorter rows");
  auto build = [=](Offloader &offloader) -> SmallVector<Value> {
    auto order = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
    std::rotate(&order[axis], &order[axis] + 1, order.end());
    Value rows = transposed(offloader.builder, reader->getOperand(0), order);
    Value result = offloader.make<zhigh::SoftmaxOp>(
        offloader.stickRows(rows, shape[axis], ZDNN_3DS), offloader.word("act_func", activation));
    result = reshaped(offloader.builder, offloader.unstick(result), nn::shapeOf(rows));
    return {transposed(offloader.builder, result, invertPermutationVector(order))};
  };
  return {.build = build, .nanoseconds = softmaxNanoseconds(shape, level), .isHeavy = true};
}

/// `op`, if it is a generic whose one piece of arithmetic is a `Step`.
template <typename Step> GenericOp asStep(Operation *op) {
  auto generic = dyn_cast_or_null<GenericOp>(op);
  if (!generic || !generic.getBody()->getTerminator()->getOperand(0).getDefiningOp<Step>())
    return nullptr;
  auto isArithmetic = [](Operation &step) { return !isa<arith::ExtFOp, linalg::YieldOp>(step); };
  return llvm::count_if(*generic.getBody(), isArithmetic) == 1 ? generic : nullptr;
}

/// The `Step` of the same node that gives `user` an input. `user` may be null.
template <typename Step> GenericOp stepBefore(GenericOp user, int64_t input) {
  if (!user || input >= user.getNumDpsInputs())
    return nullptr;
  GenericOp step = asStep<Step>(View(user.getInputs()[input]).source.getDefiningOp());
  return step && step.getLoc() == user.getLoc() && !nn::nodeIdsAt(user.getLoc()).empty() ? step
                                                                                         : nullptr;
}

/// The steps lie in one node, so the importer has lined their axes up.
struct LogSoftmax {
  static std::optional<LogSoftmax> endingIn(Operation *last) {
    LogSoftmax steps;
    steps.result = asStep<arith::SubFOp>(last);
    steps.logarithm = stepBefore<math::LogOp>(steps.result, 1);
    steps.sum = stepBefore<arith::AddFOp>(steps.logarithm, 0);
    steps.powers = stepBefore<math::ExpOp>(steps.sum, 0);
    steps.shifted = stepBefore<arith::SubFOp>(steps.powers, 0);
    steps.maximum = stepBefore<arith::MaximumFOp>(steps.shifted, 1);
    return steps.maximum && steps.keepsLayout() ? std::optional(steps) : std::nullopt;
  }

  bool has(GenericOp op) const {
    return llvm::is_contained({result, logarithm, sum, powers, shifted, maximum}, op);
  }

  int64_t axis() {
    AffineMap read = sum.getIndexingMapsArray().front();
    unsigned loop = nn::reductionLoopsOf(sum, read).front();
    return *read.getResultPosition(getAffineDimExpr(loop, sum.getContext()));
  }

  GenericOp result, logarithm, sum, powers, shifted, maximum;

private:
  /// Whether all that has the input's shape also has its order of axes.
  bool keepsLayout() {
    auto keepsOrder = [](GenericOp op) {
      return op.getIndexingMapsArray().front() == nn::resultMapOf(op);
    };
    return llvm::all_of(std::array{result, powers, shifted}, keepsOrder) &&
           result.getInputs()[0] == shifted.getResult(0) &&
           powers.getInputs()[0] == shifted.getResult(0) &&
           sum.getInputs()[0] == powers.getResult(0) && sum.getNumReductionLoops() == 1 &&
           sum.getIndexingMapsArray().front().isPermutation();
  }
};

} // namespace

OffloadMatch matchSoftmax(linalg::SoftmaxOp op, Level level) {
  return matchRows(op, op.getDimension(), "ACT_NONE", level);
}

std::optional<OffloadMatch> matchLogSoftmax(GenericOp op, Level level) {
  // From the maximum to the result there are six steps and two reshapes.
  constexpr size_t kMaxLaterOps = 8;
  SetVector<Operation *> later(llvm::from_range, ArrayRef<Operation *>(op.getOperation()));
  for (size_t next = 0; next < std::min(later.size(), kMaxLaterOps + 1); ++next) {
    if (std::optional<LogSoftmax> steps = LogSoftmax::endingIn(later[next]);
        steps && steps->has(op)) {
      if (op == steps->result)
        return matchRows(steps->shifted, steps->axis(), "ACT_LOG", level);
      return OffloadMatch{.obstacle = "it is a step of a softmax's logarithm",
                          .isIncidental = true};
    }
    for (Operation *user : later[next]->getUsers())
      if (user->getLoc() == op.getLoc())
        later.insert(user);
  }
  return std::nullopt;
}

} // namespace stickle::nnpa
