// Moves a constant scale per channel into the weights before it, which is what a batch
// normalization after a convolution comes to:
//
//   (conv(x, w) + b) * s + t   →   conv(x, w * s) + (b * s + t)
//
// That moves the roundings, so it is done only as far as the constants' values show it to be
// harmless. What is left runs in the product's epilogue, as it was written.
#include "simplify/Passes.h"

#include "ir/Constants.h"
#include "ir/Generics.h"
#include "ir/LearnedWeights.h"
#include "ir/NarrowWeights.h"
#include "ir/Tensors.h"

#include <cmath>

namespace stickle::simplify {
namespace {

/// A larger or smaller scale could take the weights out of the normal numbers.
constexpr float kMaxScale = 0x1p40F;
/// A shift that is larger may be there to round a number, and a smaller one to keep it from zero.
constexpr float kMaxShift = 0x1p10F, kMinShift = 0x1p-16F;

/// A generic that multiplies each element of `input` by the constant of its channel, or adds that.
struct PerChannel {
  linalg::GenericOp op;
  bool isScale;
  OpOperand *input, *constant;
  /// The constant's indices, in terms of the result's axes.
  AffineMap channels;
};

/// A product with constant weights, and the scales and shifts that follow it.
struct Chain {
  linalg::GenericOp product;
  OpOperand *weights, *data;
  SmallVector<PerChannel> steps;
};

/// The op that alone reads `tensor`, if it is a scale or a shift.
std::optional<PerChannel> matchReader(Value tensor, nn::ConstantAnalysis &constants) {
  auto op = tensor.hasOneUse() ? dyn_cast<linalg::GenericOp>(*tensor.user_begin()) : nullptr;
  if (!op || op.getNumDpsInputs() != 2 || op.getNumResults() != 1 ||
      !nn::resultMapOf(op).isPermutation() || tensor.getParentBlock() != op->getBlock())
    return std::nullopt;
  Operation *last = op.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  if (!isa_and_present<arith::MulFOp, arith::AddFOp>(last) ||
      !std::ranges::is_permutation(llvm::to_vector_of<Value>(last->getOperands()),
                                   llvm::to_vector_of<Value>(op.getRegionInputArgs())))
    return std::nullopt;
  OpOperand *input = &op->getOpOperand(0), *constant = &op->getOpOperand(1);
  if (input->get() != tensor)
    std::swap(input, constant);
  if (input->get() != tensor || !constants.isConstant(constant->get()) ||
      !isa<TensorType>(constant->get().getType()) ||
      op.getMatchingIndexingMap(input) != nn::resultMapOf(op))
    return std::nullopt;
  return PerChannel{
      op, isa<arith::MulFOp>(last), input, constant,
      op.getMatchingIndexingMap(constant).compose(inversePermutation(nn::resultMapOf(op)))};
}

/// Gives nothing unless the product starts from zero, a scale follows it, and its weights are not
/// narrow, which they would cease to be.
std::optional<Chain> matchChain(linalg::GenericOp product, nn::ConstantAnalysis &constants) {
  auto factors = nn::matchMultiplyAdd(product);
  auto start = factors ? product.getDpsInits().front().getDefiningOp<linalg::FillOp>() : nullptr;
  if (!start || !start.value().getType().isF32() ||
      !matchPattern(start.value(), m_AnyZeroFloat()) || constants.isConstant(product.getResult(0)))
    return std::nullopt;
  auto [weights, data] = *factors;
  if (!constants.isConstant(weights.operand->get()))
    std::swap(weights, data);
  if (!isa<BlockArgument>(weights.value) || !constants.isConstant(weights.operand->get()) ||
      !isa<TensorType>(weights.operand->get().getType()) ||
      !product.getMatchingIndexingMap(weights.operand).isProjectedPermutation() ||
      nn::NarrowWeights::match(weights.operand->get()))
    return std::nullopt;

  Chain chain{product, weights.operand, data.operand};
  Value tensor = product.getResult(0);
  while (std::optional<PerChannel> step = matchReader(tensor, constants)) {
    chain.steps.push_back(*step);
    tensor = step->op.getResult(0);
  }
  if (llvm::none_of(chain.steps, std::mem_fn(&PerChannel::isScale)))
    return std::nullopt;
  return chain;
}

/// Whether the step's constant is an ordinary one. `joinsBias` says that a shift would be added to
/// an earlier one, and so be rounded away if it is small.
bool isHarmless(const PerChannel &step, const char *elements, bool joinsBias) {
  if (!elements)
    return false;
  float most = step.isScale ? kMaxScale : kMaxShift;
  float least = step.isScale ? 1 / kMaxScale : joinsBias ? kMinShift : 0;
  bool isOneNumber = true;
  for (int64_t position : llvm::seq(nn::product(nn::shapeOf(step.constant->get())).estimate())) {
    float magnitude = std::abs(nn::readF32(elements, position));
    if (magnitude != 0 && !(magnitude >= least && magnitude < most))
      return false;
    isOneNumber &= magnitude != 0 && magnitude == std::abs(nn::readF32(elements, 0));
  }
  // One shift for all channels was written, not learned.
  return step.isScale || !joinsBias || !isOneNumber;
}

/// `second`'s indices in terms of the axes of `first`, if it varies along no others.
std::optional<AffineMap> relativeTo(AffineMap first, AffineMap second) {
  if (!first.isProjectedPermutation(/*allowZeroInResults=*/true) ||
      !llvm::all_of(nn::loopsOf(second),
                    [&](unsigned loop) { return first.isFunctionOfDim(loop); }))
    return std::nullopt;
  return second.compose(inverseAndBroadcastProjectedPermutation(first));
}

/// Combines `constant` with that of `step`, which `map` indexes. That may be computed after the op
/// that reads `constant`, so the op moves down to `step`.
void absorb(OpOperand &constant, const PerChannel &step, AffineMap map) {
  ImplicitLocOpBuilder builder(step.op->getLoc(), step.op);
  Value old = constant.get();
  AffineMap each = builder.getMultiDimIdentityMap(map.getNumDims());
  auto combine = [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
    if (step.isScale)
      return arith::MulFOp::create(inner, elements[0], elements[1]);
    return arith::AddFOp::create(inner, elements[0], elements[1]);
  };
  Value empty = nn::empty(builder, nn::shapeOf(old), getElementTypeOrSelf(old));
  constant.set(
      nn::generic(builder, {old, step.constant->get()}, empty, {each, map, each}, combine));
  Operation *reader = constant.getOwner();
  reader->moveBefore(step.op);
  reader->setLoc(builder.getFusedLoc({reader->getLoc(), step.op->getLoc()}));
}

/// Takes a step that has been absorbed out of the chain.
void bypass(const PerChannel &folded) {
  ImplicitLocOpBuilder builder(folded.op->getLoc(), folded.op);
  Value result = folded.op->getResult(0);
  result.replaceAllUsesWith(nn::reshapeLike(builder, folded.input->get(), result));
}

/// Folds the steps in order, up to the first that cannot be.
void fold(Chain &chain, const nn::ConstantValues &values) {
  AffineMap weightsMap = chain.product.getMatchingIndexingMap(chain.weights);
  AffineMap resultMap = nn::resultMapOf(chain.product);
  const char *weights = values.lookup(chain.weights->get()).get();
  if (!weights || nn::classify({chain.weights->get(), weights, weightsMap,
                                chain.product.getMatchingIndexingMap(chain.data), resultMap}) ==
                      nn::WeightKind::Designed)
    return;

  const PerChannel *bias = nullptr;
  for (const PerChannel &step : chain.steps) {
    if (!isHarmless(step, values.lookup(step.constant->get()).get(), bias))
      return;
    if (!step.isScale && !bias) {
      bias = &step;
      continue;
    }
    auto onWeights = relativeTo(weightsMap, step.channels.compose(resultMap));
    auto onBias = bias ? relativeTo(bias->channels, step.channels) : std::nullopt;
    if ((step.isScale && !onWeights) || (bias && !onBias))
      return;
    if (step.isScale)
      absorb(*chain.weights, step, *onWeights);
    if (bias)
      absorb(*bias->constant, step, *onBias);
    bypass(step);
  }
}

} // namespace

LogicalResult foldScales(ModuleOp module, nn::EvaluateTensors evaluate) {
  nn::ConstantAnalysis constants;
  std::vector<Chain> chains;
  SmallVector<Value> tensors;
  module.walk([&](linalg::GenericOp op) {
    std::optional<Chain> chain = op.getNumResults() == 1 ? matchChain(op, constants) : std::nullopt;
    if (!chain)
      return;
    tensors.push_back(chain->weights->get());
    for (const PerChannel &step : chain->steps)
      tensors.push_back(step.constant->get());
    chains.push_back(*chain);
  });
  FailureOr<nn::ConstantValues> values = evaluate(tensors);
  if (failed(values))
    return failure();
  for (Chain &chain : chains)
    fold(chain, *values);
  return success();
}

} // namespace stickle::simplify
