// The largest term of a log-softmax's sum is 1, and adding the others to it rounds them away. They
// are all that the logarithm consists of, so the terms that are 1 are counted apart:
//
//   log(sum(t))   →   log1p(sum(t where t ≠ 1) + (count(t = 1) - 1)), if any term is 1
//
// This comes after placement, which knows a log-softmax by its plain form.
#include "simplify/Passes.h"

#include "dialect/nn/Ops.h"
#include "ir/Attention.h"
#include "ir/Expr.h"
#include "ir/Generics.h"
#include "ir/Tensors.h"
#include "ir/Views.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace stickle::simplify {
namespace {

using linalg::GenericOp;
using nn::Expr;

/// Whether the generic has one input, and yields an `Op` of its body's first `count` arguments.
template <typename Op> bool isOnly(GenericOp op, unsigned count) {
  if (!op || op.getNumDpsInputs() != 1 || op.getNumResults() != 1)
    return false;
  auto last = op.getBody()->getTerminator()->getOperand(0).getDefiningOp<Op>();
  return last && std::ranges::is_permutation(
                     llvm::to_vector_of<Value>(last->getOperands()),
                     llvm::to_vector_of<Value>(op.getBody()->getArguments().take_front(count)));
}

/// The sum of exponentials that `logarithm` reads through `view`, or null.
GenericOp findSum(GenericOp logarithm, const nn::View &view) {
  auto sum = view.source.getDefiningOp<GenericOp>();
  if (!isOnly<arith::AddFOp>(sum, 2) || !nn::isReduction(sum) || !view.isExclusive() ||
      nn::isReduction(logarithm))
    return nullptr;
  auto start = sum.getDpsInits().front().getDefiningOp<linalg::FillOp>();
  auto terms = sum.getInputs().front().getDefiningOp<GenericOp>();
  bool hasExponentials =
      terms && terms.getBody()->getTerminator()->getOperand(0).getDefiningOp<math::ExpOp>();
  return hasExponentials && start && matchPattern(start.value(), m_AnyZeroFloat()) ? sum : nullptr;
}

/// What `terms` is the elementwise exponential of, or null.
Value exponentsOf(Value terms) {
  auto op = terms.getDefiningOp<GenericOp>();
  if (!isOnly<math::ExpOp>(op, 1) || op.getInputs().front().getType() != terms.getType() ||
      !llvm::all_equal(op.getIndexingMapsArray()))
    return {};
  return op.getInputs().front();
}

/// If `sum` is over a row less its maximum, no term overflows, a denormal one hardly counts, and the
/// maximum may be either zero.
void hastenIfShifted(GenericOp sum, GenericOp terms, Value exponents) {
  auto shift = exponents.getDefiningOp<GenericOp>();
  if (!shift || shift.getNumDpsInputs() != 2 || !terms->hasOneUse() ||
      !isa<TensorType>(shift.getInputs()[1].getType()))
    return;
  Operation *difference = shift.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  nn::View view(shift.getInputs()[1]);
  auto largest = view.source.getDefiningOp<GenericOp>();
  if (!isa_and_present<arith::SubFOp>(difference) ||
      !llvm::equal(difference->getOperands(), shift.getBody()->getArguments().take_front(2)) ||
      !isOnly<arith::MaximumFOp>(largest, 2) || largest.getInputs()[0] != shift.getInputs()[0] ||
      largest.getIndexingMaps() != sum.getIndexingMaps() ||
      !llvm::all_of(view.steps, llvm::IsaPred<nn::ReshapeOp>))
    return;
  SmallVector<AffineMap> maps = shift.getIndexingMapsArray();
  auto walked = [&](AffineMap map) {
    return nn::dropUnitLoops(nn::loopsOf(map), nn::loopSizesOf(shift));
  };
  if (!maps[0].isIdentity() || !maps[2].isIdentity() ||
      !sum.getIndexingMapsArray().front().isIdentity() ||
      walked(maps[1]) != walked(nn::resultMapOf(sum)))
    return;
  auto yielded = [](GenericOp op) { return op.getBody()->getTerminator()->getOperand(0); };
  yielded(terms).getDefiningOp<math::ExpOp>().setFastmath(arith::FastMathFlags::afn);
  if (view.isExclusive())
    yielded(largest).getDefiningOp<arith::MaximumFOp>().setFastmath(arith::FastMathFlags::nsz);
  shift->setAttr(nn::kRecomputeAttr, UnitAttr::get(shift.getContext()));
}

void sharpen(GenericOp logarithm) {
  if (!isOnly<math::LogOp>(logarithm, 1) || !isa<TensorType>(logarithm.getInputs()[0].getType()))
    return;
  nn::View view(logarithm.getInputs().front());
  GenericOp sum = findSum(logarithm, view);
  if (!sum)
    return;

  ImplicitLocOpBuilder builder(sum.getLoc(), logarithm);
  // Where the exponents show which terms are 1, only one sum needs the terms, and none is stored.
  Value terms = sum.getInputs().front(), exponents = exponentsOf(terms);
  if (exponents)
    hastenIfShifted(sum, terms.getDefiningOp<GenericOp>(), exponents);
  SmallVector<AffineMap> ofSum = sum.getIndexingMapsArray();
  auto sumOf = [&](ValueRange inputs, function_ref<Expr(const Expr &, const Expr &)> part) {
    auto add = [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
      Expr isOne = Expr(inner, elements[0]) == (exponents ? 0 : 1);
      return Expr(inner, elements.back()) + part(isOne, Expr(inner, elements[inputs.size() - 1]));
    };
    SmallVector<AffineMap> maps(inputs.size(), ofSum.front());
    maps.push_back(ofSum.back());
    return view.apply(builder, nn::generic(builder, inputs, sum.getDpsInits().front(), maps, add));
  };
  Value marks = exponents ? exponents : terms;
  Value ones =
      sumOf(marks, [](const Expr &isOne, const Expr &mark) { return select(isOne, mark.like(1), 0); });
  Value others = sumOf({marks, terms},
                       [](const Expr &isOne, const Expr &term) { return select(isOne, 0, term); });

  builder.setLoc(logarithm.getLoc());
  auto combine = [](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
    Expr count(inner, elements[0]), rest(inner, elements[1]);
    return select(count > 0, (rest + (count - 1)).apply<math::Log1pOp>(),
                  rest.apply<math::LogOp>());
  };
  SmallVector<AffineMap> maps = logarithm.getIndexingMapsArray();
  logarithm.getResult(0).replaceAllUsesWith(nn::generic(builder, {ones, others},
                                                        logarithm.getDpsInits().front(),
                                                        {maps[0], maps[0], maps[1]}, combine));
}

} // namespace

LogicalResult sharpenLogSums(ModuleOp module) {
  module.walk(sharpen);
  return success();
}

} // namespace stickle::simplify
