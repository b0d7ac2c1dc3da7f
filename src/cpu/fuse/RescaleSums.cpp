// Gives means and norms the whole range of their type. Where a sum is out of range, its terms are
// scaled by a power of two, and summed again:
//
//   sqrt(sum(x²))   →   sqrt(sum(x²))                 if the sum is in range
//                       sqrt(sum((c * x)²)) / c       if not
//
// The second sum is computed only where it is needed, so other results keep their bits and their
// speed. This comes after placement, which knows these ops by their plain form.
#include "cpu/fuse/Passes.h"

#include "cpu/codegen/ElementEmitter.h"
#include "ir/Attention.h"
#include "ir/FullRange.h"
#include "ir/Generics.h"
#include "ir/Tensors.h"
#include "ir/Views.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Iterators.h"

#include <cmath>

namespace stickle::cpu {
namespace {

using linalg::GenericOp;

enum class Statistic { Mean, L1, L2 };

struct Range {
  explicit Range(Type type) {
    const llvm::fltSemantics &format = cast<FloatType>(type).getFloatSemantics();
    greatest = APFloat::getLargest(format).convertToDouble();
    leastExact = std::ldexp(1.0, APFloat::semanticsMinExponent(format) +
                                     int(APFloat::semanticsPrecision(format)));
    up = std::ldexp(1.0, (APFloat::semanticsMaxExponent(format) + 1) * 5 / 8);
    down = 1 / up;
  }

  double greatest;
  /// A smaller sum of squares may have lost digits to underflow.
  double leastExact;
  /// These bring the squares of the least and of the greatest numbers well within range.
  double up, down;
};

Expr selectRare(const Expr &condition, const Expr &rare, const Expr &usual) {
  auto choice = arith::SelectOp::create(usual.builder(), Value(condition), Value(rare), usual);
  choice->setAttr(kRareAttr, usual.builder().getUnitAttr());
  return {usual.builder(), choice};
}

bool isMap(GenericOp op) {
  return op && op.getNumDpsInputs() > 0 && op.getNumResults() == 1 &&
         nn::resultMapOf(op).isPermutation() &&
         llvm::all_of(op.getInputs().getTypes(), llvm::IsaPred<TensorType>);
}

template <typename Op> Op lastStepOf(GenericOp op) {
  return op.getBody()->getTerminator()->getOperand(0).getDefiningOp<Op>();
}

/// Whether `op` is a map that gives an `Op` of its first input.
template <typename Op> bool isMapOf(GenericOp op) {
  Op last = isMap(op) ? lastStepOf<Op>(op) : nullptr;
  return last && last->getOperand(0) == op.getBody()->getArgument(0);
}

/// What a map would give if it only copied `tensor` in the place of its first input.
Value passThrough(ImplicitLocOpBuilder &builder, GenericOp op, Value tensor) {
  AffineMap read = op.getIndexingMapsArray()[0].compose(inversePermutation(nn::resultMapOf(op)));
  return read.isIdentity() ? tensor : nn::copy(builder, tensor, nn::shapeOf(op.getResult(0)), read);
}

/// The numbers whose statistic is made from `sum`, arranged as its terms are. Null if it is no such
/// sum.
Value findNumbers(ImplicitLocOpBuilder &builder, GenericOp sum, Statistic statistic) {
  if (!sum || sum.getNumDpsInputs() != 1 || sum.getNumResults() != 1 ||
      !lastStepOf<arith::AddFOp>(sum) || !isa<TensorType>(sum.getInputs()[0].getType()) ||
      !isa<Float32Type, Float64Type>(getElementTypeOrSelf(sum.getResult(0))))
    return {};
  if (statistic == Statistic::Mean)
    return sum.getInputs()[0];
  nn::View view(sum.getInputs()[0]);
  auto terms = view.source.getDefiningOp<GenericOp>();
  if (!isMap(terms) || (statistic == Statistic::L1 ? !lastStepOf<math::AbsFOp>(terms)
                                                   : !lastStepOf<arith::MulFOp>(terms)))
    return {};
  return view.apply(builder, passThrough(builder, terms, terms.getInputs()[0]));
}

Value sumScaled(ImplicitLocOpBuilder &builder, GenericOp sum, Value numbers, Statistic statistic,
                double scale) {
  auto add = [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
    Expr total(inner, elements[1]), x = Expr(inner, elements[0]).to(total.type()) * scale;
    return total + (statistic == Statistic::L2 ? x * x : statistic == Statistic::L1 ? abs(x) : x);
  };
  Value scaled =
      nn::generic(builder, numbers, sum.getOutputs()[0], sum.getIndexingMapsArray(), add);
  scaled.getDefiningOp()->setAttr(nn::kRecomputeAttr, builder.getUnitAttr());
  return scaled;
}

/// The statistic for each element of `sums`, or null. With `negatesOverflow`, one that is itself
/// too large is left scaled down, and is negative to say so.
Value computeInFullRange(ImplicitLocOpBuilder &builder, Value sums, Statistic statistic,
                         bool negatesOverflow) {
  nn::View view(sums);
  auto sum = view.source.getDefiningOp<GenericOp>();
  Value numbers = findNumbers(builder, sum, statistic);
  if (!numbers)
    return {};
  Type type = getElementTypeOrSelf(sums);
  Range range(type);
  Values inputs{view.source, sumScaled(builder, sum, numbers, statistic, range.down)};
  if (statistic == Statistic::L2)
    inputs.push_back(sumScaled(builder, sum, numbers, statistic, range.up));
  Shape sizes = nn::loopSizesOf(sum);
  Size count = 1;
  for (unsigned loop : reducedLoopsOf(sum))
    count *= sizes[loop];
  Value counted = count.build(builder);

  auto body = [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
    auto finish = [&](Value element) {
      Expr total(inner, element);
      return statistic == Statistic::Mean ? total / Expr(inner, counted).to(type)
             : statistic == Statistic::L2 ? total.apply<math::SqrtOp>()
                                          : total;
    };
    Expr plain(inner, elements[0]), scaled = finish(elements[1]), large = scaled * range.up;
    if (negatesOverflow)
      large = select(large <= range.greatest, large, -scaled);
    // Sums that overflow both ways make a NaN.
    Expr overflows = ~(abs(plain) <= range.greatest);
    if (statistic != Statistic::L2)
      return selectRare(overflows, large, finish(plain));
    return selectRare(overflows | (plain < range.leastExact),
                      selectRare(overflows, large, finish(elements[2]) * range.down),
                      finish(plain));
  };
  return view.apply(builder, nn::map(builder, inputs, type, body));
}

/// The same, in the place of the result of the map that finishes a mean or an L2 norm.
Value finishInFullRange(ImplicitLocOpBuilder &builder, GenericOp op, Statistic statistic,
                        bool negatesOverflow) {
  Value result = computeInFullRange(builder, op.getInputs()[0], statistic, negatesOverflow);
  return result ? nn::reshapeLike(builder, passThrough(builder, op, result), op.getResult(0))
                : nullptr;
}

/// A vector over its norm is in range even where the norm is not.
void divideInFullRange(ImplicitLocOpBuilder &builder, GenericOp op, arith::DivFOp division) {
  OpOperand &norms = op->getOpOperand(1);
  nn::View view(norms.get());
  auto root = view.source.getDefiningOp<GenericOp>();
  Value lengths =
      isMapOf<math::SqrtOp>(root)
          ? finishInFullRange(builder, root, Statistic::L2, /*negatesOverflow=*/true)
          : computeInFullRange(builder, view.source, Statistic::L1, /*negatesOverflow=*/true);
  if (!lengths)
    return;
  norms.set(nn::reshapeLike(builder, view.apply(builder, lengths), norms.get()));
  builder.setInsertionPoint(division);
  Expr x(builder, division.getLhs()), length(builder, division.getRhs());
  division.getLhsMutable().set(x * select(length < 0, x.like(-Range(x.type()).down), 1));
}

void rescale(Operation *step) {
  auto op = dyn_cast<GenericOp>(step->getParentOp());
  if (!isMap(op))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto division = dyn_cast<arith::DivFOp>(step);
  if (op.getNumDpsInputs() == 2) {
    if (division && division.getRhs() == op.getBody()->getArgument(1))
      divideInFullRange(builder, op, division);
  } else if (division ? isMapOf<arith::DivFOp>(op) : isMapOf<math::SqrtOp>(op)) {
    if (Value result = finishInFullRange(builder, op, division ? Statistic::Mean : Statistic::L2,
                                         /*negatesOverflow=*/false))
      op.getResult(0).replaceAllUsesWith(result);
  }
}

} // namespace

LogicalResult rescaleSums(ModuleOp module) {
  SmallVector<Operation *> marked;
  module.walk([&](Operation *op) {
    if (op->removeDiscardableAttr(nn::kFullRangeAttr))
      marked.push_back(op);
  });
  if (marked.empty())
    return success();
  llvm::for_each(marked, rescale);
  module.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() > 0 && isOpTriviallyDead(op))
      op->erase();
  });
  return success();
}

} // namespace stickle::cpu
