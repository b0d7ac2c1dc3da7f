// A kernel cannot fail, so what a body asserts is tested first, by an op of its own that runs only
// the loops that the condition depends on:
//
//   generic(%ids) { cf.assert %id < 100; extract %table[%id, j] }
//     →  nn.check all(%ids < 100);  generic(%ids) { extract %table[%id, j] }
#include "import/mlir/LoopNest.h"

#include "import/Checks.h"
#include "ir/Expr.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

namespace stickle::mlir_input {
namespace {

using nn::Expr;
using nn::Size;

bool isInvariant(const LoopNest &nest, Value value) {
  return !nest.body->getParent()->isAncestor(value.getParentRegion());
}

/// A loop that runs no iteration asserts nothing.
void requireUnlessEmpty(ImplicitLocOpBuilder &builder, const LoopNest &nest, Value holds,
                        const Twine &message, ArrayRef<Size> values = {}) {
  require(builder, either(builder, holds, isEqual(builder, nn::product(nest.loopSizes), 0)),
          message, values);
}

/// Whether a condition of the body holds in every iteration.
Value holdsThroughout(ImplicitLocOpBuilder &builder, LoopNest &nest, Value condition) {
  if (isInvariant(nest, condition))
    return condition;
  if (!nest.sliceOf(condition).outputs.empty())
    refuse(builder.getLoc(), "an assertion or an index depends on the running result");
  Access all{nn::fill(builder, {}, arith::ConstantIntOp::create(builder, 1, 1)),
             AffineMap::get(nest.loopSizes.size(), 0, builder.getContext()),
             nest.body->addArgument(builder.getI1Type(), builder.getLoc())};
  auto inner = ImplicitLocOpBuilder::atBlockTerminator(builder.getLoc(), nest.body);
  Value soFar = arith::AndIOp::create(inner, all.element, condition);
  Value verdict = nest.build(builder, all, soFar, /*keepsAllLoops=*/false).front();
  return tensor::ExtractOp::create(builder, verdict, ValueRange());
}

/// The loop whose counter `index` is. PyTorch writes `size == 1 ? 0 : counter` to broadcast.
std::optional<unsigned> loopOf(const LoopNest &nest, Value index) {
  if (auto counter = index.getDefiningOp<linalg::IndexOp>())
    return counter.getDim();
  auto choice = index.getDefiningOp<arith::SelectOp>();
  if (!choice || !matchPattern(choice.getTrueValue(), m_Zero()))
    return std::nullopt;
  auto isOne = choice.getCondition().getDefiningOp<arith::CmpIOp>();
  std::optional<unsigned> loop = loopOf(nest, choice.getFalseValue());
  if (loop && isOne && isOne.getPredicate() == arith::CmpIPredicate::eq &&
      isOne.getLhs().getType().isIndex() && matchPattern(isOne.getRhs(), m_One()) &&
      Size::of(isOne.getLhs()) == nest.loopSizes[*loop])
    return loop;
  return std::nullopt;
}

/// Makes an ordinary input of a tensor that is read along whole axes.
bool readAsInput(ImplicitLocOpBuilder &builder, LoopNest &nest, tensor::ExtractOp extract) {
  SmallVector<AffineExpr> subscripts;
  for (auto [index, size] :
       llvm::zip_equal(extract.getIndices(), nn::shapeOf(extract.getTensor()))) {
    std::optional<unsigned> loop = loopOf(nest, index);
    if (loop && nest.loopSizes[*loop] == size)
      subscripts.push_back(builder.getAffineDimExpr(*loop));
    else if (size == 1 && matchPattern(index, m_Zero()))
      subscripts.push_back(builder.getAffineConstantExpr(0));
    else
      return false;
  }
  auto map = AffineMap::get(nest.loopSizes.size(), 0, subscripts, builder.getContext());
  nest.inputs.push_back({extract.getTensor(), map, extract});
  return true;
}

void checkIndices(ImplicitLocOpBuilder &builder, LoopNest &nest, tensor::ExtractOp extract) {
  ImplicitLocOpBuilder inner(extract.getLoc(), extract);
  for (auto [index, size] :
       llvm::zip_equal(extract.getIndices(), nn::shapeOf(extract.getTensor()))) {
    Value holds;
    if (std::optional<unsigned> loop = loopOf(nest, index)) {
      holds = isAtMost(builder, nest.loopSizes[*loop], size);
    } else if (isInvariant(nest, index)) {
      holds = isWithin(builder, Size::of(index), size);
    } else {
      Value inside =
          arith::CmpIOp::create(inner, arith::CmpIPredicate::ult, index, size.build(builder));
      holds = holdsThroughout(builder, nest, inside);
    }
    requireUnlessEmpty(builder, nest, holds, "an index is out of bounds for size {}", size);
  }
}

/// Under a branch or loop of the body, an index cannot be known ahead; it is kept from doing harm.
void clampIndices(ImplicitLocOpBuilder &builder, tensor::ExtractOp extract) {
  ImplicitLocOpBuilder inner(extract.getLoc(), extract);
  for (auto [index, size] :
       llvm::zip_equal(extract.getIndicesMutable(), nn::shapeOf(extract.getTensor()))) {
    Expr last(inner, (size - 1).build(builder));
    index.set(atLeast(atMost(Expr(inner, index.get()), last), 0));
  }
}

} // namespace

void hoistChecks(ImplicitLocOpBuilder &builder, LoopNest &nest) {
  nest.body->walk([&](Operation *step) {
    bool isNested = step->getBlock() != nest.body;
    if (auto assertion = dyn_cast<cf::AssertOp>(step)) {
      if (isNested)
        refuse(step->getLoc(), "an assertion cannot stand in a branch or loop of the body");
      requireUnlessEmpty(builder, nest, holdsThroughout(builder, nest, assertion.getArg()),
                         assertion.getMsg());
    } else if (auto extract = dyn_cast<tensor::ExtractOp>(step)) {
      extract.getTensorMutable().assign(withKnownSizes(builder, extract.getTensor()));
      if (step->removeAttr(kInBoundsAttr))
        return;
      if (isNested)
        clampIndices(builder, extract);
      else if (!readAsInput(builder, nest, extract))
        checkIndices(builder, nest, extract);
    }
  });
}

} // namespace stickle::mlir_input
