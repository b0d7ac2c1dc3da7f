// Leaves one spelling of each idea:
//
//   linalg.matmul, linalg.transpose, ..., tensor.generate   →  linalg.generic
//   tensor.expand_shape, collapse_shape, cast                →  nn.reshape
//   tensor.splat, a splat constant                           →  linalg.fill
//   a slice that drops unit dimensions                       →  one that keeps them, and nn.reshape
#include "simplify/Passes.h"

#include "dialect/nn/Ops.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace stickle::simplify {
namespace {

using nn::Shape;
using nn::Size;

/// Replaces `op` by `tensor` under `shape`, keeping the type that its users expect.
LogicalResult replaceByReshape(PatternRewriter &rewriter, Operation *op, Value tensor,
                               ArrayRef<Size> shape) {
  ImplicitLocOpBuilder builder(op->getLoc(), rewriter);
  Type type = op->getResult(0).getType();
  rewriter.replaceOpWithNewOp<nn::ReshapeOp>(op, type, tensor,
                                             nn::buildDynamicSizes(builder, type, shape));
  return success();
}

struct GeneralizeNamedOp : OpInterfaceRewritePattern<linalg::LinalgOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;
  LogicalResult matchAndRewrite(linalg::LinalgOp op, PatternRewriter &rewriter) const override {
    if (isa<linalg::GenericOp>(op))
      return rewriter.notifyMatchFailure(op, "already generic");
    if (auto fill = dyn_cast<linalg::FillOp>(*op))
      if (fill.value().getType() == getElementTypeOrSelf(fill.output()))
        return rewriter.notifyMatchFailure(op, "a plain fill stays");
    return linalg::generalizeNamedOp(rewriter, op);
  }
};

LogicalResult generalizeGenerate(tensor::GenerateOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  RankedTensorType type = op.getType();
  Shape shape = nn::toShape(getMixedValues(type.getShape(), op.getDynamicExtents(), rewriter));
  auto element = [&](ImplicitLocOpBuilder &inner, ValueRange indices) {
    Block &body = op.getBody().front();
    IRMapping mapping;
    mapping.map(body.getArguments(), indices);
    for (Operation &step : body.without_terminator())
      inner.clone(step, mapping);
    return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
  };
  return replaceByReshape(rewriter, op,
                          nn::generate(builder, shape, type.getElementType(), element), shape);
}

LogicalResult expandAsReshape(tensor::ExpandShapeOp op, PatternRewriter &rewriter) {
  return replaceByReshape(rewriter, op, op.getSrc(), nn::toShape(op.getMixedOutputShape()));
}

LogicalResult collapseAsReshape(tensor::CollapseShapeOp op, PatternRewriter &rewriter) {
  Shape source = nn::shapeOf(op.getSrc()), shape;
  for (const ReassociationIndices &group : op.getReassociationIndices())
    shape.push_back(nn::product(ArrayRef(source).slice(group.front(), group.size())));
  return replaceByReshape(rewriter, op, op.getSrc(), shape);
}

LogicalResult castAsReshape(tensor::CastOp op, PatternRewriter &rewriter) {
  if (!op.getSource().getType().hasRank() || !op.getType().hasRank())
    return rewriter.notifyMatchFailure(op, "unranked");
  return replaceByReshape(rewriter, op, op.getSource(), nn::shapeOf(op));
}

LogicalResult splatAsFill(tensor::SplatOp op, PatternRewriter &rewriter) {
  Value empty = tensor::EmptyOp::create(rewriter, op.getLoc(), op.getType(), op.getDynamicSizes());
  rewriter.replaceOpWithNewOp<linalg::FillOp>(op, op.getInput(), empty);
  return success();
}

LogicalResult splatConstantAsFill(arith::ConstantOp op, PatternRewriter &rewriter) {
  auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  if (!splat || !isa<RankedTensorType>(op.getType()) || splat.getNumElements() <= 64)
    return rewriter.notifyMatchFailure(op, "not a large splat");
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Value scalar =
      arith::ConstantOp::create(builder, cast<TypedAttr>(splat.getSplatValue<Attribute>()));
  rewriter.replaceOp(op, nn::fill(builder, nn::shapeOf(op), scalar));
  return success();
}

LogicalResult keepExtractedRank(tensor::ExtractSliceOp op, PatternRewriter &rewriter) {
  if (op.getType().getRank() == op.getSourceType().getRank())
    return rewriter.notifyMatchFailure(op, "keeps its rank");
  Value slice =
      tensor::ExtractSliceOp::create(rewriter, op.getLoc(), op.getSource(), op.getMixedOffsets(),
                                     op.getMixedSizes(), op.getMixedStrides());
  return replaceByReshape(rewriter, op, slice, nn::shapeOf(op));
}

LogicalResult keepInsertedRank(tensor::InsertSliceOp op, PatternRewriter &rewriter) {
  if (op.getType().getRank() == op.getSourceType().getRank())
    return rewriter.notifyMatchFailure(op, "keeps its rank");
  auto type = RankedTensorType::get(op.getStaticSizes(), op.getType().getElementType());
  Value piece = nn::ReshapeOp::create(rewriter, op.getLoc(), type, op.getSource(), op.getSizes());
  rewriter.modifyOpInPlace(op, [&] { op.getSourceMutable().assign(piece); });
  return success();
}

} // namespace

LogicalResult normalize(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  patterns.add<GeneralizeNamedOp>(module.getContext());
  patterns.add(generalizeGenerate).add(expandAsReshape).add(collapseAsReshape).add(castAsReshape);
  patterns.add(splatAsFill).add(splatConstantAsFill).add(keepExtractedRank).add(keepInsertedRank);
  (void)applyPatternsGreedily(module, std::move(patterns),
                              GreedyRewriteConfig().setUseTopDownTraversal());
  return success();
}

} // namespace stickle::simplify
