// ZHigh's canonical form:
//
//   Stick(Unstick(x))                →  x
//   Stick(moves(Unstick(x), ...))    →  Pack(moves(Unpack(x), ...))     on 16-bit codes
//   Min(Relu(x), c), Relu(Min(x, c)) →  Relu(x) {clip = c}
//   Relu(Conv2D(...))                →  Conv2D {act_func = "ACT_RELU"}
//   Log(Softmax(x))                  →  Softmax {act_func = "ACT_LOG"}
//
// Unstick(Stick(x)) stays, because it rounds.
#include "dialect/zhigh/Ops.h"
#include "ir/Tensors.h"
#include "ir/Views.h"
#include "lib/nnpa/DLFloat16.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

namespace stickle::zhigh {
namespace {

/// Nothing if the padding is unknown, or out of range and so left for the Stick to count.
std::optional<int16_t> findCode(tensor::PadOp pad) {
  FloatAttr filler;
  if (!matchPattern(pad.getConstantPaddingValue(), m_Constant(&filler)) ||
      !(std::abs(filler.getValueAsDouble()) <= nnpa::kDLFloat16Max))
    return std::nullopt;
  return nnpa::toDLFloat16(filler.getValue().convertToFloat());
}

OperandRange sourcesOf(Operation *op) {
  return isa<tensor::ConcatOp>(op) ? op->getOperands() : op->getOperands().take_front();
}

bool canMove(Value floats) {
  SetVector<Value> reached(llvm::from_range, ArrayRef(floats));
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *op = reached[next].getDefiningOp();
    if (isa_and_nonnull<UnstickOp>(op) && isa<RankedTensorType>(op->getOperand(0).getType()))
      continue;
    auto pad = dyn_cast_or_null<tensor::PadOp>(op);
    if (!nn::movesData(op) || (pad && !findCode(pad)))
      return false;
    reached.insert_range(sourcesOf(op));
  }
  return true;
}

Value unpack(ImplicitLocOpBuilder &builder, Value sticks) {
  Value codes = build<UnpackOp>(builder, sticks);
  return layoutOf(sticks) == ZDNN_NHWC ? nn::transposed(builder, codes, nnpa::kToChannelsFirst)
                                       : codes;
}

Value redo(ImplicitLocOpBuilder &builder, Operation *op, ValueRange sources) {
  nn::Shape shape = nn::shapeOf(op->getResult(0));
  if (isa<nn::ReshapeOp>(op))
    return nn::reshaped(builder, sources[0], shape);
  if (std::optional<nn::Permutation> permutation = nn::permutationOf(op))
    return nn::transposed(builder, sources[0], *permutation);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return nn::reshaped(builder,
                        nn::slice(builder, sources[0], nn::toShape(slice.getMixedOffsets()),
                                  nn::toShape(slice.getMixedSizes()),
                                  nn::toShape(slice.getMixedStrides())),
                        shape);
  if (auto concat = dyn_cast<tensor::ConcatOp>(op))
    return tensor::ConcatOp::create(builder, concat.getDim(), sources);
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return nn::pad(builder, sources[0], nn::toShape(pad.getMixedLowPad()),
                   nn::toShape(pad.getMixedHighPad()),
                   arith::ConstantOp::create(builder, builder.getI16IntegerAttr(*findCode(pad))));
  return nn::generic(builder, sources, nn::empty(builder, shape, builder.getI16Type()),
                     cast<linalg::GenericOp>(op).getIndexingMapsArray(),
                     [](ImplicitLocOpBuilder &, ValueRange elements) { return elements[0]; });
}

/// Redoes the data movement after some Unstick ops on the codes that they would convert.
Value moveCodes(ImplicitLocOpBuilder &builder, Value floats, DenseMap<Value, Value> &moved) {
  if (Value known = moved.lookup(floats))
    return known;
  Operation *op = floats.getDefiningOp();
  if (isa<UnstickOp>(op))
    return moved[floats] = unpack(builder, op->getOperand(0));
  auto move = [&](Value source) { return moveCodes(builder, source, moved); };
  return moved[floats] = redo(builder, op, llvm::map_to_vector(sourcesOf(op), move));
}

LogicalResult keepSixteenBits(StickOp op, PatternRewriter &rewriter) {
  if (!layoutOf(op.getType()) || !canMove(op.getIn()))
    return rewriter.notifyMatchFailure(op, "the CPU computes the input");
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  nnpa::Layout layout = layoutOf(op.getResult());
  DenseMap<Value, Value> moved;
  Value codes = moveCodes(builder, op.getIn(), moved);
  if (layout == ZDNN_NHWC)
    codes = nn::transposed(builder, codes, nnpa::kToChannelsLast);
  rewriter.replaceOpWithNewOp<PackOp>(op, op.getType(), codes, nnpa::nameOf(layout));
  return success();
}

LogicalResult dropRepacking(PackOp op, PatternRewriter &rewriter) {
  auto unpack = op.getIn().getDefiningOp<UnpackOp>();
  if (!unpack || unpack.getIn().getType() != op.getType())
    return rewriter.notifyMatchFailure(op, "the layout changes");
  rewriter.replaceOp(op, unpack.getIn());
  return success();
}

LogicalResult dropAbsentStick(StickOp op, PatternRewriter &rewriter) {
  if (!isAbsent(op.getIn()))
    return rewriter.notifyMatchFailure(op, "has an input");
  rewriter.replaceOp(op, op.getIn());
  return success();
}

template <typename ProducerOp>
LogicalResult fuseActivation(Operation *op, StringRef activation, PatternRewriter &rewriter) {
  auto producer = op->getOperand(0).getDefiningOp<ProducerOp>();
  if (!producer || !producer->hasOneUse() || producer.getActFunc() != "ACT_NONE" ||
      producer.getType() != op->getResult(0).getType())
    return rewriter.notifyMatchFailure(op, "no producer can apply it");
  rewriter.modifyOpInPlace(producer, [&] {
    producer.setActFunc(activation);
    if (Attribute clip = op->getAttr("clip"))
      producer->setAttr("clip", clip);
    producer->setLoc(rewriter.getFusedLoc({producer.getLoc(), op->getLoc()}));
  });
  rewriter.replaceOp(op, producer);
  return success();
}

/// `min(x, bound)`, for a bound that zDNN can take as a clipping value.
struct Bounded {
  Value x;
  FloatAttr bound;
};

std::optional<Bounded> matchBounded(Operation *op) {
  if (!isa_and_nonnull<MinOp>(op))
    return std::nullopt;
  for (unsigned side : {0, 1})
    if (auto number = op->getOperand(side).getDefiningOp<StickifiedConstantOfShapeOp>();
        number && isClippingValue(number.getValueAttr().getValueAsDouble()))
      return Bounded{op->getOperand(1 - side), number.getValueAttr()};
  return std::nullopt;
}

/// Replaces `op` by a copy of `relu`, a Relu or a Conv2D with one, that clips `x` at `bound`.
void replaceByClipping(Operation *op, Operation *merged, Operation *relu, Value x, FloatAttr bound,
                       PatternRewriter &rewriter) {
  Operation *clipping = rewriter.clone(*relu);
  clipping->setOperand(0, x);
  clipping->setAttr("clip", bound);
  clipping->setLoc(rewriter.getFusedLoc({merged->getLoc(), op->getLoc()}));
  rewriter.replaceOp(op, clipping);
}

LogicalResult clipAfterRelu(MinOp op, PatternRewriter &rewriter) {
  std::optional<Bounded> bounded = matchBounded(op);
  Operation *relu = bounded ? bounded->x.getDefiningOp() : nullptr;
  auto conv = dyn_cast_or_null<Conv2DOp>(relu);
  bool isRelu =
      conv ? conv.getActFunc() == "ACT_RELU" && conv->hasOneUse() : isa_and_nonnull<ReluOp>(relu);
  if (!isRelu || relu->hasAttr("clip") || bounded->x.getType() != op.getType())
    return rewriter.notifyMatchFailure(op, "does not bound a ReLU by a number");
  replaceByClipping(op, relu, relu, relu->getOperand(0), bounded->bound, rewriter);
  return success();
}

LogicalResult clipBeforeRelu(ReluOp op, PatternRewriter &rewriter) {
  Operation *minimum = op.getX().getDefiningOp();
  std::optional<Bounded> bounded = matchBounded(minimum);
  if (!bounded || op.getClip() || bounded->x.getType() != op.getX().getType())
    return rewriter.notifyMatchFailure(op, "its input is not bounded by a number");
  replaceByClipping(op, minimum, op, bounded->x, bounded->bound, rewriter);
  return success();
}

LogicalResult fuseRelu(ReluOp op, PatternRewriter &rewriter) {
  return fuseActivation<Conv2DOp>(op, "ACT_RELU", rewriter);
}

LogicalResult fuseLog(LogOp op, PatternRewriter &rewriter) {
  return fuseActivation<SoftmaxOp>(op, "ACT_LOG", rewriter);
}

} // namespace

void ZHighDialect::getCanonicalizationPatterns(RewritePatternSet &patterns) const {
  patterns.add(keepSixteenBits).add(dropRepacking).add(dropAbsentStick);
  patterns.add(clipAfterRelu).add(clipBeforeRelu).add(fuseRelu).add(fuseLog);
}

} // namespace stickle::zhigh
