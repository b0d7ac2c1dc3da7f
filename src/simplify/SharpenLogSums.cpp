// The largest term of a log-softmax's sum is 1, and adding the others to it rounds them away. They
// are all that the logarithm consists of, so the terms that are 1 are counted apart:
//
//   log(sum(t))   →   log1p(sum(t where t ≠ 1) + (count(t = 1) - 1)), if any term is 1
//
// This comes after placement, which knows a log-softmax by its plain form.
#include "simplify/Passes.h"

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

void sharpen(GenericOp logarithm) {
  if (!isOnly<math::LogOp>(logarithm, 1) || !isa<TensorType>(logarithm.getInputs()[0].getType()))
    return;
  nn::View view(logarithm.getInputs().front());
  GenericOp sum = findSum(logarithm, view);
  if (!sum)
    return;

  ImplicitLocOpBuilder builder(sum.getLoc(), logarithm);
  auto sumOf = [&](function_ref<Expr(const Expr &)> part) {
    auto add = [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
      return Expr(inner, elements[1]) + part(Expr(inner, elements[0]));
    };
    return view.apply(builder, nn::generic(builder, sum.getInputs(), sum.getDpsInits().front(),
                                           sum.getIndexingMapsArray(), add));
  };
  Value ones = sumOf([](const Expr &term) { return select(term == 1, term, 0); });
  Value others = sumOf([](const Expr &term) { return select(term == 1, 0, term); });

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
