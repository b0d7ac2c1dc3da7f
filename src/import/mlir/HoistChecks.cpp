// A kernel cannot fail, so what a body asserts is tested first, by an op of its own that runs only
// the loops that the condition depends on:
//
//   generic(%ids) { cf.assert %id < 100; extract %table[%id, j] }
//     →  nn.check all(%ids < 100);  generic(%ids) { extract %table[%id, j] }
#include "import/mlir/LoopNest.h"

#include "import/Checks.h"
#include "import/mlir/Faults.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

namespace stickle::mlir_input {
namespace {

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

/// Has the body `and` a condition into a new tensor, which is written through `map`.
std::pair<Access, Value> accumulate(ImplicitLocOpBuilder &builder, LoopNest &nest, Value condition,
                                    ArrayRef<Size> shape, AffineMap map) {
  Access all{nn::fill(builder, shape, arith::ConstantIntOp::create(builder, 1, 1)), map,
             nest.body->addArgument(builder.getI1Type(), builder.getLoc())};
  auto inner = ImplicitLocOpBuilder::atBlockTerminator(builder.getLoc(), nest.body);
  return {all, arith::AndIOp::create(inner, all.element, condition)};
}

bool dependsOnResults(const LoopNest &nest, ValueRange values) {
  return !nest.sliceOf(values).outputs.empty();
}

/// A condition on the running results is known only by running the whole op. This gives a verdict
/// for each element of the first result.
Value rehearse(ImplicitLocOpBuilder &builder, LoopNest &nest, Value condition) {
  const Access &first = nest.outputs.front();
  auto [all, soFar] = accumulate(builder, nest, condition, nn::shapeOf(first.tensor), first.map);
  SmallVector<Access> results = nest.outputs;
  SmallVector<Value> values = nest.body->back().getOperands();
  results.push_back(all);
  values.push_back(soFar);
  return nest.build(builder, results, values).back();
}

/// Whether a condition of the body holds in every iteration.
Value holdsThroughout(ImplicitLocOpBuilder &builder, LoopNest &nest, Value condition) {
  if (isInvariant(nest, condition))
    return condition;
  Value verdict;
  if (dependsOnResults(nest, condition)) {
    Value verdicts = rehearse(builder, nest, condition);
    AffineMap each = builder.getMultiDimIdentityMap(nn::shapeOf(verdicts).size());
    verdict = nn::generic(
        builder, verdicts, nn::fill(builder, {}, arith::ConstantIntOp::create(builder, 1, 1)),
        {each, each.getSubMap({})}, [](ImplicitLocOpBuilder &inner, ValueRange x) {
          return arith::AndIOp::create(inner, x[1], x[0]);
        });
  } else {
    auto [all, soFar] = accumulate(builder, nest, condition, {},
                                   AffineMap::get(nest.loopSizes.size(), 0, builder.getContext()));
    verdict = nest.build(builder, all, soFar, /*keepsAllLoops=*/false).front();
  }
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

/// Along the axes where the loops' sizes do not already keep the read in bounds.
Fault confineToTensor(ImplicitLocOpBuilder &builder, LoopNest &nest, tensor::ExtractOp extract) {
  SmallVector<Bound> bounds;
  for (auto [index, size] :
       llvm::zip_equal(extract.getIndicesMutable(), nn::shapeOf(extract.getTensor())))
    if (std::optional<unsigned> loop = loopOf(nest, index.get());
        !loop || !(size - nest.loopSizes[*loop]).isKnownNonNegative())
      bounds.push_back({&index, size.build(builder)});
  return confine(extract, bounds);
}

/// Returns the reads that can be checked where they stand. The others become inputs, or are made
/// harmless and leave assertions where their values are used.
DenseSet<Operation *> sortReads(ImplicitLocOpBuilder &builder, LoopNest &nest) {
  DenseSet<Value> surelyUsed = findSurelyUsed(*nest.body);
  DenseSet<Operation *> plain;
  SmallVector<tensor::ExtractOp> reads;
  SmallVector<Fault> faults;
  nest.body->walk([&](tensor::ExtractOp extract) { reads.push_back(extract); });
  for (tensor::ExtractOp extract : reads) {
    extract.getTensorMutable().assign(withKnownSizes(builder, extract.getTensor()));
    bool isNested = extract->getBlock() != nest.body;
    if (extract->hasAttr(kInBoundsAttr) || (!isNested && readAsInput(builder, nest, extract)))
      continue;
    if (isNested || !surelyUsed.contains(extract) || dependsOnResults(nest, extract.getIndices()))
      faults.push_back(confineToTensor(builder, nest, extract));
    else
      plain.insert(extract);
  }
  assertWhereUsed(*nest.body, faults);
  for (tensor::ExtractOp extract : reads)
    extract->removeAttr(kInBoundsAttr);
  return plain;
}

} // namespace

void hoistChecks(ImplicitLocOpBuilder &builder, LoopNest &nest) {
  DenseSet<Operation *> plainReads = sortReads(builder, nest);
  liftAssertions(*nest.body);
  auto hoist = [&](cf::AssertOp assertion) {
    requireUnlessEmpty(builder, nest, holdsThroughout(builder, nest, assertion.getArg()),
                       assertion.getMsg());
  };
  SmallVector<cf::AssertOp> rehearsed;
  for (Operation &step : *nest.body) {
    if (plainReads.contains(&step))
      checkIndices(builder, nest, cast<tensor::ExtractOp>(step));
    auto assertion = dyn_cast<cf::AssertOp>(step);
    if (assertion && dependsOnResults(nest, assertion.getArg()))
      rehearsed.push_back(assertion);
    else if (assertion)
      hoist(assertion);
  }
  // These run every read, and so follow the checks of all.
  llvm::for_each(rehearsed, hoist);
}

} // namespace stickle::mlir_input
