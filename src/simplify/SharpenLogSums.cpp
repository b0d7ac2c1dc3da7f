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

/// The exponents of the sum's terms, if they are each row less its own maximum. Subtracting that
/// again is then cheaper than storing them, and the maximum may be either zero.
Value findShiftedRows(GenericOp sum) {
  auto terms = sum.getInputs().front().getDefiningOp<GenericOp>();
  if (!isOnly<math::ExpOp>(terms, 1) || !terms->hasOneUse() ||
      !llvm::all_equal(terms.getIndexingMapsArray()))
    return {};
  auto shift = terms.getInputs().front().getDefiningOp<GenericOp>();
  if (!shift || shift.getNumDpsInputs() != 2 || shift.getNumResults() != 1 ||
      !isa<TensorType>(shift.getInputs()[1].getType()))
    return {};
  auto lastOf = [](GenericOp op) { return op.getBody()->getTerminator()->getOperand(0); };
  auto difference = lastOf(shift).getDefiningOp<arith::SubFOp>();
  nn::View view(shift.getInputs()[1]);
  auto largest = view.source.getDefiningOp<GenericOp>();
  if (!difference ||
      !llvm::equal(difference->getOperands(), shift.getBody()->getArguments().take_front(2)) ||
      !isOnly<arith::MaximumFOp>(largest, 2) || largest.getInputs()[0] != shift.getInputs()[0] ||
      largest.getIndexingMaps() != sum.getIndexingMaps() ||
      !llvm::all_of(view.steps, llvm::IsaPred<nn::ReshapeOp>))
    return {};
  SmallVector<AffineMap> maps = shift.getIndexingMapsArray();
  auto walked = [&](AffineMap map) {
    return nn::dropUnitLoops(nn::loopsOf(map), nn::loopSizesOf(shift));
  };
  if (!maps[0].isIdentity() || !maps[2].isIdentity() ||
      !sum.getIndexingMapsArray().front().isIdentity() ||
      walked(maps[1]) != walked(nn::resultMapOf(sum)))
    return {};
  if (view.isExclusive())
    lastOf(largest).getDefiningOp<arith::MaximumFOp>().setFastmath(arith::FastMathFlags::nsz);
  shift->setAttr(nn::kRecomputeAttr, UnitAttr::get(shift.getContext()));
  return shift.getResult(0);
}

void sharpen(GenericOp logarithm) {
  if (!isOnly<math::LogOp>(logarithm, 1) || !isa<TensorType>(logarithm.getInputs()[0].getType()))
    return;
  nn::View view(logarithm.getInputs().front());
  GenericOp sum = findSum(logarithm, view);
  if (!sum)
    return;

  ImplicitLocOpBuilder builder(sum.getLoc(), logarithm);
  auto sumOf = [&](Value tensor, function_ref<Expr(const Expr &)> part) {
    auto add = [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
      return arith::AddFOp::create(inner, elements[1], Value(part(Expr(inner, elements[0]))),
                                   arith::FastMathFlags::contract);
    };
    return view.apply(builder, nn::generic(builder, tensor, sum.getDpsInits().front(),
                                           sum.getIndexingMapsArray(), add));
  };
  Value terms = sum.getInputs().front(), ones, others;
  if (Value exponents = findShiftedRows(sum)) {
    // No term is stored. None can overflow, and a denormal one hardly counts beside the 1.
    ones = sumOf(exponents, [](const Expr &x) { return select(x == 0, x.like(1), 0); });
    others = sumOf(exponents, [](const Expr &x) {
      Value own = select(x == 0, -HUGE_VAL, x);
      return Expr(x.builder(), math::ExpOp::create(x.builder(), own, arith::FastMathFlags::afn));
    });
  } else {
    ones = sumOf(terms, [](const Expr &term) { return select(term == 1, term, 0); });
    others = sumOf(terms, [](const Expr &term) { return select(term == 1, 0, term); });
  }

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
