// One walk in program order, so that each op sees the sizes that its operands were found to have.
#include "import/mlir/Steps.h"

#include "dialect/nn/Ops.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace stickle::mlir_input {
namespace {

using nn::Size;

/// Rewrites the ops that `selects`, and those that replace them, and touches no others.
void rewrite(func::FuncOp main, RewritePatternSet patterns,
             function_ref<bool(Operation *)> selects) {
  SmallVector<Operation *> ops;
  main.walk([&](Operation *op) {
    if (selects(op))
      ops.push_back(op);
  });
  (void)applyOpPatternsGreedily(ops, std::move(patterns),
                                GreedyRewriteConfig()
                                    .setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
                                    .enableFolding(false));
}

/// Upstream spells a floor division with comparisons, which Size could not read back.
Value buildAffineFormula(ImplicitLocOpBuilder &builder, Operation *op) {
  AffineMap map = op->getAttrOfType<AffineMapAttr>("map").getValue();
  nn::Shape operands =
      llvm::map_to_vector<4>(op->getOperands(), [](Value v) { return Size::of(v); });
  SmallVector<AffineExpr> symbols;
  for (unsigned position : llvm::seq(map.getNumDims(), map.getNumInputs()))
    symbols.push_back(builder.getAffineDimExpr(position));
  nn::Shape results =
      nn::evaluate(map.replaceDimsAndSymbols({}, symbols, map.getNumInputs(), 0), operands);
  Size result = results.front();
  for (const Size &other : llvm::drop_begin(results))
    result = isa<affine::AffineMinOp>(op) ? Size::min(result, other) : Size::max(result, other);
  return result.build(builder);
}

/// Whether this op is written for the accelerator or for a later stage, and so is taken on trust.
bool isOurs(Operation *op) {
  auto isStickified = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && tensor.getEncoding();
  };
  return llvm::is_contained({"nn", "zhigh", "zlow"}, op->getName().getDialectNamespace()) ||
         llvm::any_of(op->getOperandTypes(), isStickified) ||
         llvm::any_of(op->getResultTypes(), isStickified);
}

void lowerOp(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  if (isOurs(op) || isa<func::ReturnOp, scf::YieldOp, scf::ConditionOp, ub::PoisonOp>(op))
    return;
  if (isa<func::FuncOp, scf::ForOp, scf::IfOp, scf::WhileOp>(op)) {
    if (auto loop = dyn_cast<scf::ForOp>(op); loop && loop.getStep().getType().isIndex()) {
      Size step = Size::of(loop.getStep());
      require(builder, isAtMost(builder, 1, step), "the step is {}, but must be positive", step);
    }
    for (Region &region : op->getRegions())
      for (Operation &step : llvm::make_early_inc_range(region.getOps()))
        lowerOp(&step);
    return;
  }
  if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
    require(builder, assertion.getArg(), assertion.getMsg());
    return op->erase();
  }
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return replaceOp(builder, op, lowerStructuredOp(builder, structured));

  bool isScalar = isa<arith::ArithDialect, math::MathDialect>(op->getDialect());
  if (Value value = isScalar ? simplifySizeArithmetic(builder, op) : lowerTensorOp(builder, op)) {
    Operation *made = value.getDefiningOp();
    bool madeGeneric = isa<tensor::GenerateOp, tensor::GatherOp>(op);
    replaceOp(builder, op, value);
    if (madeGeneric)
      lowerOp(made);
  }
}

/// The ops of upstream's dialects that the rest of the compiler could not express.
void refuseLeftovers(Operation *op) {
  if (auto rounding = dyn_cast<arith::TruncFOp>(op)) {
    if (rounding.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even) !=
        arith::RoundingMode::to_nearest_even)
      refuse(op->getLoc(), "only rounding to the nearest even number is supported");
    rounding.removeRoundingmodeAttr();
  }
  // These would call the C compiler's own library.
  auto isWide = [](Type type) {
    return isa<IntegerType>(type) && type.getIntOrFloatBitWidth() > 64;
  };
  if ((isDivision(op) ||
       isa<arith::SIToFPOp, arith::UIToFPOp, arith::FPToSIOp, arith::FPToUIOp>(op)) &&
      (isWide(op->getOperandTypes()[0]) || isWide(op->getResultTypes()[0])))
    refuse(op->getLoc(),
           "integers of more than 64 bits cannot be divided or converted to or from floats");
  if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<UnrankedTensorType>) &&
      !isa<tensor::CastOp>(op) && op->getName().getDialectNamespace() != "zhigh")
    refuse(op->getLoc(), "its result needs a rank");
}

} // namespace

void expandAffine(func::FuncOp main) {
  main.walk([](Operation *op) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    if (isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(op))
      replaceOp(builder, op, buildAffineFormula(builder, op));
  });
  RewritePatternSet patterns(main.getContext());
  populateAffineToStdConversionPatterns(patterns);
  populateAffineToVectorConversionPatterns(patterns);
  rewrite(main, std::move(patterns),
          [](Operation *op) { return isa<affine::AffineDialect>(op->getDialect()); });
  // Threads belong to kernels, so a parallel loop of `@main` is an ordinary one.
  IRRewriter rewriter(main.getContext());
  main.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    if (auto forall = dyn_cast<scf::ForallOp>(op); forall && op->getNumResults() == 0)
      (void)scf::forallToForLoop(rewriter, forall);
    else if (auto parallel = dyn_cast<scf::ParallelOp>(op); parallel && op->getNumResults() == 0)
      (void)scf::parallelForToNestedFors(rewriter, parallel);
  });
}

void lowerToHub(func::FuncOp main) {
  main.walk(refuseLeftovers);
  RewritePatternSet patterns(main.getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  linalg::populateDecomposeWinogradOpsPatterns(patterns);
  arith::populateExpandScalingExtTruncPatterns(patterns);
  rewrite(main, std::move(patterns), [](Operation *op) {
    return (OpTrait::hasElementwiseMappableTraits(op) &&
            isa<TensorType>(op->getResultTypes()[0])) ||
           isa<linalg::WinogradFilterTransformOp, linalg::WinogradInputTransformOp,
               linalg::WinogradOutputTransformOp, arith::ScalingExtFOp, arith::ScalingTruncFOp>(op);
  });
  expandAffine(main);
  lowerOp(main);
}

} // namespace stickle::mlir_input
