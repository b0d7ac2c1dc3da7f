// Softmax and its logarithm. The hub has no op for the latter, so the last of its steps stands for
// all of them, and the others fall out of use:
//
//   s = x - max(x);  s - log(sum(exp(s)))   →   zhigh.Softmax(x) {act_func = "ACT_LOG"}
#include "ir/Generics.h"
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
  Cost nanoseconds = passNanoseconds(Work::Softmax, shape, level);
  return {.build = build, .nanoseconds = nanoseconds, .isHeavy = true};
}

/// The generic behind `tensor` and its views, if all that it does is a `Step` of its elements.
template <typename Step> GenericOp stepBehind(Value tensor, unsigned inputs, bool reduces = false) {
  auto op = tensor ? View(tensor).source.getDefiningOp<GenericOp>() : nullptr;
  if (!op || op.getNumResults() != 1 || op.getNumDpsInputs() != inputs ||
      op.getNumReductionLoops() != reduces)
    return nullptr;
  auto step = op.getBody()->getTerminator()->getOperand(0).getDefiningOp<Step>();
  if (!step)
    return nullptr;
  auto elements = llvm::map_to_vector(step->getOperands(), [](Value x) -> Value {
    auto widening = x.getDefiningOp<arith::ExtFOp>();
    return widening ? widening.getIn() : x;
  });
  auto arguments = op.getBody()->getArguments().take_front(elements.size());
  // Both of the reductions commute.
  bool isSwapped = reduces && llvm::equal(llvm::reverse(elements), arguments);
  return isSwapped || llvm::equal(elements, arguments) ? op : nullptr;
}

Value inputOf(GenericOp op, unsigned position) { return op ? op.getInputs()[position] : nullptr; }

/// The indices of an operand's axes, but for those of size 1.
SmallVector<AffineExpr> indicesOf(GenericOp op, unsigned operand) {
  SmallVector<AffineExpr> indices;
  for (auto [index, size] : llvm::zip_equal(op.getIndexingMapsArray()[operand].getResults(),
                                            nn::shapeOf(op->getOperand(operand))))
    if (size != 1)
      indices.push_back(index);
  return indices;
}

/// Whether `difference` subtracts from each element of `rows` what that element's own row, along
/// `axis`, was reduced to. Each axis gets a label, which is followed back through the reduction.
bool subtractsFromOwnRow(GenericOp difference, Value rows, int64_t axis) {
  constexpr int64_t kReduced = -1;
  Shape shape = nn::shapeOf(rows);
  auto labels = llvm::filter_to_vector(llvm::seq<int64_t>(shape.size()),
                                       [&](int64_t each) { return shape[each] != 1; });
  auto expected = labels;
  std::ranges::replace(expected, axis, kReduced);
  auto follow = [&](GenericOp op, unsigned from, unsigned to) {
    DenseMap<AffineExpr, int64_t> known;
    for (auto [index, label] : llvm::zip(indicesOf(op, from), labels))
      known[index] = label;
    labels = llvm::map_to_vector(
        indicesOf(op, to), [&](AffineExpr index) { return known.lookup_or(index, kReduced); });
    return op->getOperand(to);
  };
  auto withoutOnes = [](Value tensor) {
    return llvm::filter_to_vector(nn::shapeOf(tensor), [](const Size &size) { return size != 1; });
  };
  for (Value tensor = follow(difference, 0, 1); tensor != rows;) {
    if (auto step = tensor.getDefiningOp<GenericOp>())
      tensor = follow(step, step.getNumDpsInputs(), 0);
    else if (Value source = tensor.getDefiningOp()->getOperand(0);
             withoutOnes(source) == withoutOnes(tensor))
      tensor = source;
    else
      return false;
  }
  return labels == expected;
}

} // namespace

OffloadMatch matchSoftmax(linalg::SoftmaxOp op, Level level) {
  return matchRows(op, op.getDimension(), "ACT_NONE", level);
}

OffloadMatches matchLogSoftmaxes(ArrayRef<Operation *> group, Level level) {
  OffloadMatches matches;
  for (Operation *last : group) {
    GenericOp result = stepBehind<arith::SubFOp>(last->getResult(0), 2);
    GenericOp logarithm = stepBehind<math::LogOp>(inputOf(result, 1), 1);
    GenericOp sum = stepBehind<arith::AddFOp>(inputOf(logarithm, 0), 1, /*reduces=*/true);
    GenericOp powers = stepBehind<math::ExpOp>(inputOf(sum, 0), 1);
    GenericOp shifted = stepBehind<arith::SubFOp>(inputOf(powers, 0), 2);
    GenericOp maximum = stepBehind<arith::MaximumFOp>(inputOf(shifted, 1), 1, /*reduces=*/true);
    Operation *steps[] = {maximum, shifted, powers, sum, logarithm, result};
    if (!llvm::all_of(steps,
                      [&](Operation *step) { return step && llvm::is_contained(group, step); }))
      continue;

    auto keepsOrder = [](GenericOp op) {
      return op.getIndexingMapsArray().front() == nn::resultMapOf(op);
    };
    Value x = inputOf(shifted, 0), centred = shifted.getResult(0);
    AffineMap read = sum.getIndexingMapsArray().front();
    if (inputOf(maximum, 0) != x || inputOf(powers, 0) != centred ||
        inputOf(result, 0) != centred || inputOf(sum, 0) != powers.getResult(0) ||
        !read.isPermutation() || !llvm::all_of(std::array{shifted, powers, result}, keepsOrder) ||
        numberIn(maximum.getOutputs()[0]) != -INFINITY || numberIn(sum.getOutputs()[0]) != 0)
      continue;
    int64_t axis = inversePermutation(read).getDimPosition(
        nn::reductionLoopsOf(nn::resultMapOf(sum), read).front());
    if (!subtractsFromOwnRow(shifted, x, axis) || !subtractsFromOwnRow(result, centred, axis))
      continue;
    for (Operation *step : steps)
      matches[step] = {.obstacle = "it is a step of a softmax's logarithm", .isIncidental = true};
    matches[result] = matchRows(shifted, axis, "ACT_LOG", level);
  }
  return matches;
}

} // namespace stickle::nnpa
