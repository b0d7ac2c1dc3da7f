// Upstream's folders and CSE, without its canonicalization patterns: those trade the sizes that
// ops carry for casts, and take most of the time on a large graph.
#include "simplify/Passes.h"

#include "dialect/nn/Ops.h"
#include "ir/PureCalls.h"
#include "size/Size.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace stickle::simplify {
namespace {

/// Asks the tensor's producers, so that a tensor is never kept for its size alone.
LogicalResult resolveDimension(tensor::DimOp op, PatternRewriter &rewriter) {
  if (!op.getConstantIndex() || !isa<RankedTensorType>(op.getSource().getType()))
    return rewriter.notifyMatchFailure(op, "the axis is not known");
  nn::Size size = nn::Size::of(op.getResult());
  if (size.dependsOn(op.getSource()))
    return rewriter.notifyMatchFailure(op, "no producer gives the size");
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  rewriter.replaceOp(op, size.build(builder));
  return success();
}

LogicalResult compareEqualSizes(arith::CmpIOp op, PatternRewriter &rewriter) {
  if (!op.getLhs().getType().isIndex() || nn::Size::of(op.getLhs()) != nn::Size::of(op.getRhs()))
    return rewriter.notifyMatchFailure(op, "not sizes that are known to be equal");
  APInt same(64, 0);
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(
      op, rewriter.getBoolAttr(arith::applyCmpPredicate(op.getPredicate(), same, same)));
  return success();
}

LogicalResult inlineDecidedBranch(scf::IfOp op, PatternRewriter &rewriter) {
  std::optional<int64_t> condition = getConstantIntValue(op.getCondition());
  if (!condition)
    return rewriter.notifyMatchFailure(op, "the condition is not known");
  Region &taken = *condition ? op.getThenRegion() : op.getElseRegion();
  SmallVector<Value> results;
  if (!taken.empty()) {
    Operation *yield = taken.front().getTerminator();
    results = yield->getOperands();
    rewriter.eraseOp(yield);
    rewriter.inlineBlockBefore(&taken.front(), op);
  }
  rewriter.replaceOp(op, results);
  return success();
}

LogicalResult eraseUnusedCall(nn::CallOp op, PatternRewriter &rewriter) {
  if (!nn::isPureCall(op) || !op->use_empty())
    return rewriter.notifyMatchFailure(op, "it has effects or readers");
  rewriter.eraseOp(op);
  return success();
}

/// Builders leave much that nothing reads, and the folders would work through it all first.
void eraseUnusedOps(ModuleOp module) {
  module.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() > 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

/// Equal ops of two nodes become one op of the first. The second node then does no work.
void mergeEqualOps(ModuleOp module) {
  // Upstream's hash leaves regions out, so it would compare each two maps of one tensor.
  IRRewriter rewriter(module.getContext());
  StringAttr bodyHash = rewriter.getStringAttr("body_hash");
  module.walk([&](linalg::GenericOp op) {
    llvm::hash_code hash(0);
    for (Operation &step : *op.getBody()) {
      hash = llvm::hash_combine(hash, step.getName());
      for (Value operand : step.getOperands())
        if (Attribute constant; matchPattern(operand, m_Constant(&constant)))
          hash = llvm::hash_combine(hash, constant);
    }
    op->setDiscardableAttr(bodyHash, rewriter.getIndexAttr(hash));
  });
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, module);
  module.walk([&](linalg::GenericOp op) { op->removeDiscardableAttr(bodyHash); });
}

/// Reports a check that fails on every call, if its whole message is known.
LogicalResult reportIfFailing(nn::CheckOp check) {
  if (!isa<func::FuncOp>(check->getParentOp()) || !matchPattern(check.getCondition(), m_Zero()))
    return success();
  std::string message;
  StringRef rest = check.getMessage();
  for (Value value : check.getValues()) {
    std::optional<int64_t> number = getConstantIntValue(value);
    auto [before, after] = rest.split("{}");
    message += before.str() + (number ? std::to_string(*number) : "?");
    rest = after;
  }
  return emitError(check.getLoc()) << message << rest;
}

} // namespace

LogicalResult cleanUp(ModuleOp module) {
  eraseUnusedOps(module);
  MLIRContext *context = module.getContext();
  RewritePatternSet patterns(context);
  patterns.add(resolveDimension).add(compareEqualSizes).add(inlineDecidedBranch);
  patterns.add(eraseUnusedCall);
  nn::CheckOp::getCanonicalizationPatterns(patterns, context);
  (void)applyPatternsGreedily(
      module, std::move(patterns),
      GreedyRewriteConfig().setUseTopDownTraversal().setRegionSimplificationLevel(
          GreedySimplifyRegionLevel::Disabled));
  mergeEqualOps(module);
  return failure(module.walk([](nn::CheckOp check) { return WalkResult(reportIfFailing(check)); })
                     .wasInterrupted());
}

} // namespace stickle::simplify
