// Moves a constant scale per channel into the weights before it, which is what a batch
// normalization after a convolution comes to:
//
//   (conv(x, w) + b) * s + t   →   conv(x, w * s) + (b * s + t)
#include "simplify/Passes.h"

#include "ir/Constants.h"
#include "ir/Generics.h"
#include "ir/Tensors.h"

namespace stickle::simplify {
namespace {

/// A generic that combines each element of `input` with the constant of its channel.
struct PerChannel {
  linalg::GenericOp op;
  OpOperand *input, *constant;
  /// The constant's indices, in terms of the result's axes.
  AffineMap channels;
};

/// Combines `constant` with that of `step`, which `map` indexes. That may be computed after the op
/// that reads `constant`, so the op moves down to `step`.
template <typename Op> void absorb(OpOperand &constant, const PerChannel &step, AffineMap map) {
  ImplicitLocOpBuilder builder(step.op->getLoc(), step.op);
  Value old = constant.get();
  AffineMap each = builder.getMultiDimIdentityMap(map.getNumDims());
  auto combine = [](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
    return Op::create(inner, elements[0], elements[1]);
  };
  Value empty = nn::empty(builder, nn::shapeOf(old), getElementTypeOrSelf(old));
  constant.set(
      nn::generic(builder, {old, step.constant->get()}, empty, {each, map, each}, combine));
  Operation *reader = constant.getOwner();
  reader->moveBefore(step.op);
  reader->setLoc(builder.getFusedLoc({reader->getLoc(), step.op->getLoc()}));
}

class ScaleFolder {
public:
  void visit(linalg::GenericOp op) {
    if (op.getNumResults() != 1 || !getElementTypeOrSelf(op.getResult(0)).isF32())
      return;
    if (std::optional<PerChannel> scale = match<arith::MulFOp>(op.getResult(0)))
      foldScale(*scale);
    else if (std::optional<PerChannel> shift = match<arith::AddFOp>(op.getResult(0)))
      foldShift(*shift);
  }

private:
  template <typename Op> std::optional<PerChannel> match(Value value) {
    auto op = value.getDefiningOp<linalg::GenericOp>();
    if (!op || op.getNumDpsInputs() != 2 || op.getNumResults() != 1 ||
        !nn::resultMapOf(op).isPermutation())
      return std::nullopt;
    auto last = op.getBody()->getTerminator()->getOperand(0).getDefiningOp<Op>();
    if (!last || !std::ranges::is_permutation(llvm::to_vector_of<Value>(last->getOperands()),
                                              llvm::to_vector_of<Value>(op.getRegionInputArgs())))
      return std::nullopt;
    OpOperand *input = &op->getOpOperand(0), *constant = &op->getOpOperand(1);
    if (constants.isConstant(input->get()))
      std::swap(input, constant);
    if (!constants.isConstant(constant->get()) || !isa<TensorType>(constant->get().getType()) ||
        !input->get().hasOneUse() || input->get().getParentBlock() != op->getBlock() ||
        op.getMatchingIndexingMap(input) != nn::resultMapOf(op))
      return std::nullopt;
    return PerChannel{
        op, input, constant,
        op.getMatchingIndexingMap(constant).compose(inversePermutation(nn::resultMapOf(op)))};
  }

  /// The weights of a product that starts from zero.
  OpOperand *findWeights(linalg::GenericOp product) {
    auto factors = product ? nn::matchMultiplyAdd(product) : std::nullopt;
    auto start = factors ? product.getDpsInits().front().getDefiningOp<linalg::FillOp>() : nullptr;
    if (!start || !matchPattern(start.value(), m_AnyZeroFloat()))
      return nullptr;
    for (const nn::Factor &factor : *factors)
      if (isa<BlockArgument>(factor.value) && constants.isConstant(factor.operand->get()) &&
          product.getMatchingIndexingMap(factor.operand).isProjectedPermutation())
        return factor.operand;
    return nullptr;
  }

  /// `second`'s indices in terms of the axes of `first`, if it varies along no others.
  static std::optional<AffineMap> relativeTo(AffineMap first, AffineMap second) {
    if (!first.isProjectedPermutation(/*allowZeroInResults=*/true) ||
        !llvm::all_of(nn::loopsOf(second),
                      [&](unsigned loop) { return first.isFunctionOfDim(loop); }))
      return std::nullopt;
    return second.compose(inverseAndBroadcastProjectedPermutation(first));
  }

  void foldScale(const PerChannel &scale) {
    std::optional<PerChannel> bias = match<arith::AddFOp>(scale.input->get());
    auto product = (bias ? bias->input : scale.input)->get().getDefiningOp<linalg::GenericOp>();
    OpOperand *weights = findWeights(product);
    if (!weights)
      return;
    auto onWeights = relativeTo(product.getMatchingIndexingMap(weights),
                                scale.channels.compose(nn::resultMapOf(product)));
    auto onBias = bias ? relativeTo(bias->channels, scale.channels) : onWeights;
    if (!onWeights || !onBias)
      return;
    absorb<arith::MulFOp>(*weights, scale, *onWeights);
    if (bias)
      absorb<arith::MulFOp>(*bias->constant, scale, *onBias);
    bypass(scale);
  }

  void foldShift(const PerChannel &shift) {
    std::optional<PerChannel> bias = match<arith::AddFOp>(shift.input->get());
    auto onBias = bias ? relativeTo(bias->channels, shift.channels) : std::nullopt;
    if (!onBias || !findWeights(bias->input->get().getDefiningOp<linalg::GenericOp>()))
      return;
    absorb<arith::AddFOp>(*bias->constant, shift, *onBias);
    bypass(shift);
  }

  static void bypass(const PerChannel &folded) {
    ImplicitLocOpBuilder builder(folded.op->getLoc(), folded.op);
    Value result = folded.op->getResult(0);
    result.replaceAllUsesWith(nn::reshapeLike(builder, folded.input->get(), result));
    // It stays until the clean-up, but must not count as a second reader.
    folded.input->set(linalg::GenericOp(folded.op).getDpsInits().front());
  }

  nn::ConstantAnalysis constants;
};

} // namespace

LogicalResult foldScales(ModuleOp module) {
  ScaleFolder folder;
  module.walk([&](linalg::GenericOp op) { folder.visit(op); });
  return success();
}

} // namespace stickle::simplify
