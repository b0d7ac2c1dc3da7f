//   e = exp(x - max(x));  e / sum(e), or e * (1 / sum(e))  →  linalg.softmax x
#include "simplify/Passes.h"

#include "dialect/nn/Ops.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace stickle::simplify {
namespace {

using linalg::GenericOp;
using nn::Shape;

Shape withoutOnes(Shape shape) {
  llvm::erase(shape, 1);
  return shape;
}

/// Looks past the reshapes that only add or drop axes of size 1.
Value squeezed(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<nn::ReshapeOp>()) {
    if (withoutOnes(nn::shapeOf(reshape.getSource())) != withoutOnes(nn::shapeOf(tensor)))
      break;
    tensor = reshape.getSource();
  }
  return tensor;
}

/// The loops longer than 1 that an operand is read along, in order, or -1 for any other subscript.
SmallVector<int64_t> loopsAlong(GenericOp op, OpOperand *operand) {
  SmallVector<int64_t> loops;
  for (auto [subscript, size] : llvm::zip_equal(op.getMatchingIndexingMap(operand).getResults(),
                                                nn::shapeOf(operand->get())))
    if (auto loop = dyn_cast<AffineDimExpr>(subscript); size != 1)
      loops.push_back(loop ? int64_t(loop.getPosition()) : -1);
  return loops;
}

class SoftmaxMatcher {
public:
  /// The input of the softmax that ends in `root`, or null.
  Value match(GenericOp root) {
    Operation *quotient = yieldedBy(root);
    if (!isa_and_present<arith::DivFOp, arith::MulFOp>(quotient))
      return nullptr;
    for (unsigned side : llvm::seq(isa<arith::MulFOp>(quotient) ? 2u : 1u)) {
      OpOperand *exponentials = inputAt(root, quotient->getOperand(side));
      OpOperand *divisors = inputAt(root, quotient->getOperand(1 - side));
      if (!exponentials || !divisors || !isWhole(root, exponentials))
        continue;
      Value sums = isa<arith::MulFOp>(quotient) ? invertedIn(divisors->get()) : divisors->get();
      axis = missingAxis(root, divisors);
      if (sums && axis && reduces<arith::AddFOp>(sums, exponentials->get(), 0))
        return matchExponentials(exponentials->get());
    }
    return nullptr;
  }

  std::optional<int64_t> axis;
  SmallVector<Location> locations;

private:
  Operation *yieldedBy(GenericOp op) {
    if (!op || op.getNumResults() != 1)
      return nullptr;
    locations.push_back(op.getLoc());
    return op.getBody()->back().getOperand(0).getDefiningOp();
  }

  /// The input of an elementwise op that a value of its body is an element of.
  static OpOperand *inputAt(GenericOp op, Value value) {
    auto element = dyn_cast<BlockArgument>(value);
    if (!element || element.getOwner() != op.getBody() ||
        element.getArgNumber() >= op.getNumDpsInputs() ||
        !op.getIndexingMapsArray().back().isIdentity())
      return nullptr;
    return op.getDpsInputOperand(element.getArgNumber());
  }

  static bool isWhole(GenericOp op, OpOperand *operand) {
    return operand && loopsAlong(op, operand) == loopsAlong(op, op.getDpsInitOperand(0)) &&
           nn::shapeOf(operand->get()) == nn::shapeOf(op.getResult(0));
  }

  /// The one loop that `part` lacks of those that `whole` is read along.
  static std::optional<int64_t> missingAxis(GenericOp op, OpOperand *part,
                                            OpOperand *whole = nullptr) {
    SmallVector<int64_t> all = loopsAlong(op, whole ? whole : op.getDpsInitOperand(0));
    SmallVector<int64_t> some = loopsAlong(op, part);
    if (all.size() != some.size() + 1)
      return std::nullopt;
    int64_t *first = std::ranges::mismatch(all, some).in1, missing = *first;
    all.erase(first);
    return all == some ? std::optional(missing) : std::nullopt;
  }

  /// The tensor that this one holds the reciprocals of.
  Value invertedIn(Value tensor) {
    auto op = squeezed(tensor).getDefiningOp<GenericOp>();
    auto quotient = dyn_cast_or_null<arith::DivFOp>(yieldedBy(op));
    if (!quotient || !matchPattern(quotient.getLhs(), m_OneFloat()))
      return nullptr;
    OpOperand *input = inputAt(op, quotient.getRhs());
    return isWhole(op, input) ? input->get() : nullptr;
  }

  /// Whether `reduced` combines the elements of `source` along the axis, from `start` on.
  template <typename... Combiners> bool reduces(Value reduced, Value source, double start) {
    auto op = squeezed(reduced).getDefiningOp<GenericOp>();
    Operation *combiner = yieldedBy(op);
    if (!isa_and_present<Combiners...>(combiner) || op.getNumDpsInputs() != 1 ||
        op.getInputs()[0] != source || !op.getIndexingMapsArray()[0].isIdentity() ||
        !llvm::all_of(op.getBody()->getArguments(), [&](Value each) {
          return llvm::is_contained(combiner->getOperands(), each);
        }))
      return false;
    auto fill = squeezed(op.getOutputs()[0]).getDefiningOp<linalg::FillOp>();
    APFloat first(0.0);
    return fill && matchPattern(fill.value(), m_ConstantFloat(&first)) &&
           first.convertToDouble() == start &&
           missingAxis(op, op.getDpsInitOperand(0), op.getDpsInputOperand(0)) == axis;
  }

  Value matchExponentials(Value tensor) {
    auto op = tensor.getDefiningOp<GenericOp>();
    auto exponential = dyn_cast_or_null<math::ExpOp>(yieldedBy(op));
    if (!exponential)
      return nullptr;
    Operation *difference = exponential.getOperand().getDefiningOp();
    if (OpOperand *input = inputAt(op, exponential.getOperand()); isWhole(op, input)) {
      op = input->get().getDefiningOp<GenericOp>();
      difference = yieldedBy(op);
    }
    if (!isa_and_present<arith::SubFOp>(difference))
      return nullptr;
    OpOperand *x = inputAt(op, difference->getOperand(0)),
              *maxima = inputAt(op, difference->getOperand(1));
    if (isWhole(op, x) && maxima && missingAxis(op, maxima) == axis &&
        reduces<arith::MaximumFOp, arith::MaxNumFOp>(maxima->get(), x->get(), -INFINITY))
      return x->get();
    return nullptr;
  }
};

} // namespace

LogicalResult raiseSoftmax(ModuleOp module) {
  module.walk([](GenericOp op) {
    SoftmaxMatcher matcher;
    Value input = matcher.match(op);
    if (!input || input.getType() != op.getResultTypes()[0])
      return;
    ImplicitLocOpBuilder builder(FusedLoc::get(op.getContext(), matcher.locations), op);
    Value output = nn::empty(builder, nn::shapeOf(input), getElementTypeOrSelf(input));
    op->replaceAllUsesWith(
        linalg::SoftmaxOp::create(builder, input.getType(), input, output, *matcher.axis));
    op.erase();
  });
  return success();
}

} // namespace stickle::simplify
