#include "ir/NarrowWeights.h"

#include "ir/Generics.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace stickle::nn {
namespace {

using Blocks = NarrowWeights::Blocks;

/// Fewer weights stay in the cache even as f32.
constexpr int64_t kMinElements = 4096;

bool hasFixedSizes(Value tensor) { return cast<ShapedType>(tensor.getType()).hasStaticShape(); }
ArrayRef<int64_t> sizesOf(Value tensor) { return cast<ShapedType>(tensor.getType()).getShape(); }
unsigned widthOf(Value tensor) { return getElementTypeOrSelf(tensor).getIntOrFloatBitWidth(); }

/// Whether the op reads each element of one tensor at most once, and at most converts it.
bool isStep(Operation *op) {
  if (auto slice = dyn_cast_if_present<tensor::ExtractSliceOp>(op))
    return slice.getOffsets().empty() && slice.hasUnitStride() && hasFixedSizes(slice.getSource());
  auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
  if (!generic)
    return isa_and_present<ReshapeOp>(op) && hasFixedSizes(op->getOperand(0));
  if (generic.getNumDpsInputs() != 1 || generic.getNumResults() != 1 ||
      !isa<TensorType>(op->getOperand(0).getType()) || !hasFixedSizes(op->getOperand(0)) ||
      !llvm::all_of(generic.getIndexingMapsArray(), std::mem_fn(&AffineMap::isPermutation)))
    return false;
  Value element = generic.getBody()->getTerminator()->getOperand(0);
  if (Operation *conversion = element.getDefiningOp();
      isa_and_present<arith::ExtFOp, arith::TruncFOp>(conversion) &&
      !conversion->hasAttr("roundingmode"))
    element = conversion->getOperand(0);
  return element == generic.getBody()->getArgument(0);
}

/// Gives nothing unless each block is a box in the source too.
std::optional<Blocks> blocksBeforeReshape(ArrayRef<int64_t> sizes, const Blocks &blocks,
                                          ArrayRef<int64_t> sourceSizes) {
  SmallVector<int64_t> strides = computeStrides(sizes), sourceStrides = computeStrides(sourceSizes);
  Blocks before(sourceSizes.size(), 1);
  for (auto [size, stride, block] : llvm::zip_equal(sizes, strides, blocks)) {
    int64_t span = stride * block;
    for (auto [own, ownStride, ownBlock] : llvm::zip_equal(sourceSizes, sourceStrides, before)) {
      if (block == 1 || own == 1 || own * ownStride <= stride || ownStride >= span)
        continue;
      ownBlock = std::min(own, span / ownStride);
      bool isSameAxis = own == size && ownStride == stride;
      if (!isSameAxis && (ownStride % stride || span % ownStride || own % ownBlock || size % block))
        return std::nullopt;
    }
  }
  return before;
}

std::optional<Blocks> blocksBefore(Operation *step, Blocks blocks) {
  ArrayRef<int64_t> sizes = sizesOf(step->getResult(0)), sourceSizes = sizesOf(step->getOperand(0));
  if (auto generic = dyn_cast<linalg::GenericOp>(step))
    return generic.getIndexingMapsArray().front().compose(
        inversePermutation(resultMapOf(generic)).compose(blocks));
  auto slice = dyn_cast<tensor::ExtractSliceOp>(step);
  if (!slice)
    return blocksBeforeReshape(sizes, blocks, sourceSizes);
  for (auto [block, size, whole, offset] :
       llvm::zip_equal(blocks, sizes, sourceSizes, slice.getStaticOffsets())) {
    if (block == size && block > 1)
      block = whole;
    else if (offset % block != 0)
      return std::nullopt;
  }
  return blocks;
}

Shape countBlocks(Value tensor, const Blocks &blocks) {
  Shape counts = shapeOf(tensor);
  for (auto [count, block] : llvm::zip_equal(counts, blocks))
    count = count.ceilDiv(block);
  return counts;
}

/// The parameter's indices in terms of the dequantized tensor's.
AffineMap mapOf(const Dequantization &match, const Dequantization::Parameter &parameter) {
  return parameter.map.compose(inversePermutation(resultMapOf(match.op)));
}

/// N, if the index is `axis floordiv N`.
std::optional<int64_t> divisorOf(AffineExpr index) {
  auto quotient = dyn_cast<AffineBinaryOpExpr>(index);
  if (index.getKind() != AffineExprKind::FloorDiv || !isa<AffineDimExpr>(quotient.getLHS()) ||
      !isa<AffineConstantExpr>(quotient.getRHS()))
    return std::nullopt;
  return cast<AffineConstantExpr>(quotient.getRHS()).getValue();
}

bool isOneForEachBlock(const Dequantization &match, const Dequantization::Parameter &parameter,
                       const Blocks &blocks) {
  if (!parameter.operand)
    return true;
  for (AffineExpr index : mapOf(match, parameter).getResults()) {
    int64_t divisor = divisorOf(index).value_or(1);
    for (auto [axis, size, block] : llvm::enumerate(sizesOf(match.op->getResult(0)), blocks))
      if (index.isFunctionOfDim(axis) && divisor % block != 0 && divisor < size)
        return false;
  }
  return true;
}

} // namespace

Value viewAgain(ImplicitLocOpBuilder &builder, Operation *view, Value tensor, Value padding) {
  if (auto copy = dyn_cast<linalg::GenericOp>(view))
    return generic(builder, tensor,
                   empty(builder, shapeOf(copy.getResult(0)), getElementTypeOrSelf(tensor)),
                   copy.getIndexingMapsArray(),
                   [](ImplicitLocOpBuilder &, ValueRange elements) { return elements[0]; });
  if (auto pad = dyn_cast<tensor::PadOp>(view))
    return tensor::PadOp::create(builder, Type(), tensor, pad.getMixedLowPad(),
                                 pad.getMixedHighPad(), padding);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(view))
    return tensor::ExtractSliceOp::create(builder, tensor, slice.getMixedOffsets(),
                                          slice.getMixedSizes(), slice.getMixedStrides());
  return reshape(builder, tensor, shapeOf(view->getResult(0)));
}

std::optional<NarrowWeights> NarrowWeights::match(Value tensor) {
  if (!hasFixedSizes(tensor) || computeProduct(sizesOf(tensor)) <= kMinElements ||
      !getElementTypeOrSelf(tensor).isFloat())
    return std::nullopt;
  NarrowWeights weights;
  weights.tensor = weights.source = tensor;
  SmallVector<Value> chain{tensor};
  while (isStep(chain.back().getDefiningOp()))
    chain.push_back(chain.back().getDefiningOp()->getOperand(0));

  weights.real = getElementTypeOrSelf(*std::ranges::min_element(chain, {}, widthOf));
  auto isExact = [&](Value each) {
    return getElementTypeOrSelf(each).isF32() || getElementTypeOrSelf(each) == weights.real;
  };
  std::optional<Dequantization> match = matchDequantization(chain.back());
  if (match && match->bits <= 8 && weights.real.getIntOrFloatBitWidth() <= 32 &&
      llvm::all_of(chain, isExact) &&
      match->op.getMatchingIndexingMap(match->stored).isPermutation()) {
    weights.dequantization = match;
  } else {
    // What comes before the last rounding is not the weights.
    auto rounds = [](Value after, Value before) {
      return getElementTypeOrSelf(after) != getElementTypeOrSelf(before) &&
             widthOf(after) <= widthOf(before);
    };
    if (auto *last = std::ranges::adjacent_find(chain, rounds); last != chain.end())
      chain.erase(last + 1, chain.end());
    weights.real = getElementTypeOrSelf(chain.back());
    if (widthOf(chain.back()) != 16)
      return std::nullopt;
  }
  weights.source = chain.pop_back_val();
  for (Value each : chain)
    weights.steps.push_back(each.getDefiningOp());
  return weights;
}

Value NarrowWeights::buildStored(ImplicitLocOpBuilder &builder) const {
  Value stored = source;
  if (dequantization) {
    linalg::GenericOp op = dequantization->op;
    AffineMap read = op.getMatchingIndexingMap(dequantization->stored);
    stored = copy(builder, dequantization->stored->get(), shapeOf(source),
                  read.compose(inversePermutation(resultMapOf(op))));
  }
  for (Operation *step : llvm::reverse(steps))
    stored = viewAgain(builder, step, stored);
  return stored;
}

std::optional<SmallVector<Blocks>> NarrowWeights::traceBlocks(const Blocks &blocks) const {
  SmallVector<Blocks> trace{blocks};
  for (Operation *step : steps) {
    std::optional<Blocks> before = blocksBefore(step, trace.back());
    if (!before)
      return std::nullopt;
    trace.push_back(*before);
  }
  if (!isOneForEachBlock(*dequantization, dequantization->scale, trace.back()) ||
      !isOneForEachBlock(*dequantization, dequantization->zeroPoint, trace.back()))
    return std::nullopt;
  return trace;
}

std::optional<Blocks> NarrowWeights::findBlocks(ArrayRef<unsigned> axes) const {
  Blocks blocks(sizesOf(tensor).size(), 1);
  for (unsigned axis : axes)
    blocks[axis] = sizesOf(tensor)[axis];
  if (traceBlocks(blocks))
    return blocks;
  if (axes.size() != 1)
    return std::nullopt;

  // A block is stated in the parameters' maps, or is an axis that a reshape then merges.
  SmallVector<int64_t> lengths(sizesOf(source));
  if (dequantization->scale.operand)
    for (AffineExpr index : dequantization->scale.map.getResults())
      lengths.push_back(divisorOf(index).value_or(1));
  llvm::sort(lengths, std::greater());
  for (int64_t length : lengths) {
    blocks[axes.front()] = length;
    if (length > 1 && length < sizesOf(tensor)[axes.front()] && traceBlocks(blocks))
      return blocks;
  }
  return std::nullopt;
}

Value NarrowWeights::buildParameter(ImplicitLocOpBuilder &builder,
                                    const Dequantization::Parameter &parameter,
                                    const Blocks &blocks) const {
  if (!parameter.operand)
    return fill(builder, countBlocks(tensor, blocks), parameter.scalar);
  SmallVector<Blocks> trace = *traceBlocks(blocks);
  Shape counts = countBlocks(source, trace.back());
  SmallVector<AffineExpr> firsts;
  for (auto [axis, count, block] : llvm::enumerate(counts, trace.back()))
    firsts.push_back(builder.getAffineDimExpr(axis) * (count == 1 ? 0 : block));
  Value table =
      copy(builder, parameter.operand->get(), counts,
           mapOf(*dequantization, parameter).replaceDimsAndSymbols(firsts, {}, firsts.size(), 0));

  for (Operation *step : llvm::reverse(steps)) {
    Blocks before = trace.pop_back_val();
    counts = countBlocks(step->getResult(0), trace.back());
    if (auto part = dyn_cast<tensor::ExtractSliceOp>(step)) {
      Shape offsets;
      for (auto [offset, block] : llvm::zip_equal(part.getStaticOffsets(), before))
        offsets.push_back(offset / block);
      table = slice(builder, table, offsets, counts);
    } else if (auto moved = dyn_cast<linalg::GenericOp>(step)) {
      AffineMap read = moved.getIndexingMapsArray().front();
      table = copy(builder, table, counts, read.compose(inversePermutation(resultMapOf(moved))));
    } else {
      table = reshape(builder, table, counts);
    }
  }
  return table;
}

} // namespace stickle::nn
