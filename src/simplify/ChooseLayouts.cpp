// One walk forward, in which every transpose moves past the op that reads it:
//
//   conv(x)                 →  transpose(channels-last conv(transpose(x)))
//   generic(transpose(x))   →  transpose(generic(x)), the result in the order of x
//   pad(transpose(x))       →  transpose(pad(x)); likewise slice, concat, softmax, most reshapes
//
// A generic takes its inputs' transposes into its maps, so those between convolutions vanish. One
// that is left after a contraction becomes the order in which that writes its result.
#include "simplify/Passes.h"

#include "dialect/nn/Ops.h"
#include "ir/Constants.h"
#include "ir/Generics.h"
#include "ir/Tensors.h"
#include "ir/Views.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace stickle::simplify {
namespace {

using nn::Shape;
using nn::Size;
/// Axis `i` of one tensor is axis `order[i]` of another.
using Order = SmallVector<int64_t>;

struct Transposed {
  Value source;
  Order order;
};

std::optional<Transposed> matchTranspose(Value value) {
  if (std::optional<Order> order = nn::permutationOf(value.getDefiningOp()))
    return Transposed{value.getDefiningOp()->getOperand(0), *order};
  return std::nullopt;
}

AffineMap reorder(AffineMap map, ArrayRef<int64_t> order) {
  return map.getSubMap(llvm::to_vector_of<unsigned>(order));
}

/// Whether the op pads with one value that is defined outside it.
bool isPlain(tensor::PadOp op) {
  Value scalar = op.getConstantPaddingValue();
  return scalar && !op.getRegion().isAncestor(scalar.getParentRegion());
}

/// Pads `source`, whose axes are those of the op's input in `order`.
Value padReordered(ImplicitLocOpBuilder &builder, tensor::PadOp op, Value source,
                   ArrayRef<int64_t> order) {
  return tensor::PadOp::create(
      builder, Type(), source, applyPermutation(op.getMixedLowPad(), order),
      applyPermutation(op.getMixedHighPad(), order), op.getConstantPaddingValue());
}

/// A transpose that adds no op where it need not.
Value transpose(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<int64_t> order) {
  Shape shape = applyPermutation(nn::shapeOf(tensor), order);
  if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
    return nn::fill(builder, shape, fill.value());
  if (tensor.getDefiningOp<tensor::EmptyOp>())
    return nn::empty(builder, shape, getElementTypeOrSelf(tensor));
  if (std::optional<Transposed> earlier = matchTranspose(tensor))
    return transpose(builder, earlier->source, applyPermutation(earlier->order, order));
  // Tests for padding would keep the transpose from moving whole squares.
  if (auto pad = tensor.getDefiningOp<tensor::PadOp>();
      pad && isPlain(pad) && !isIdentityPermutation(order))
    return padReordered(builder, pad, transpose(builder, pad.getSource(), order), order);
  return nn::transpose(builder, tensor, order);
}

/// Replaces `result` by `stored`, whose axes are those of `result` in `order`.
void replaceByReordered(ImplicitLocOpBuilder &builder, Value result, Value stored,
                        ArrayRef<int64_t> order) {
  Value restored = nn::transpose(builder, stored, invertPermutationVector(order));
  result.replaceAllUsesWith(nn::reshapeLike(builder, restored, result));
}

SmallVector<int64_t> nonUnitAxes(ArrayRef<Size> shape) {
  return llvm::filter_to_vector(llvm::seq<int64_t>(shape.size()),
                                [&](int64_t axis) { return shape[axis] != 1; });
}

/// The order that sorts axes by `rank`. Axes of size 1 stay where they are.
Order sortAxes(ArrayRef<Size> shape, function_ref<int64_t(int64_t axis)> rank) {
  SmallVector<int64_t> slots = nonUnitAxes(shape), sorted = slots;
  std::ranges::sort(sorted, {}, [&](int64_t axis) { return std::pair(rank(axis), axis); });
  Order order = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  for (auto [slot, axis] : llvm::zip_equal(slots, sorted))
    order[slot] = axis;
  return order;
}

void storeOperandAs(ImplicitLocOpBuilder &builder, linalg::GenericOp op, OpOperand &operand,
                    ArrayRef<int64_t> order) {
  nn::setOperand(op, operand, transpose(builder, operand.get(), order),
                 reorder(op.getMatchingIndexingMap(&operand), order));
}

/// A copy of `op` that writes its results in another order.
linalg::GenericOp cloneStoredAs(ImplicitLocOpBuilder &builder, linalg::GenericOp op,
                                ArrayRef<int64_t> order) {
  auto copy = cast<linalg::GenericOp>(builder.clone(*op));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(copy);
  for (OpOperand &init : copy.getDpsInitsMutable()) {
    storeOperandAs(builder, copy, init, order);
    copy.getTiedOpResult(&init).setType(init.get().getType());
  }
  return copy;
}

/// Whether nothing but elementwise ops and views lie between `op` and the model's outputs.
bool isLastProduct(Operation *op) {
  constexpr size_t kMaxFollowers = 16;
  SetVector<Operation *> followers;
  followers.insert_range(op->getUsers());
  for (size_t next = 0; next < followers.size(); ++next) {
    Operation *follower = followers[next];
    auto generic = dyn_cast<linalg::GenericOp>(follower);
    if (isa<tensor::DimOp>(follower) || follower->hasTrait<OpTrait::ReturnLike>())
      continue;
    if (next >= kMaxFollowers || (generic ? nn::isReduction(generic) : !nn::movesData(follower)))
      return false;
    followers.insert_range(follower->getUsers());
  }
  return true;
}

/// Whether a convolution is better off with vectors along lines that the data has innermost too.
/// It is if it makes few channels, or does so little that two transposes would cost as much.
bool suitsPlanes(linalg::GenericOp op, AffineMap data, ArrayRef<Size> shape, AffineMap weights) {
  constexpr int64_t kFewChannels = 8, kMinLineLength = 16, kMaxStride = 2, kShallow = 64;
  Shape sizes = nn::loopSizesOf(op);
  SmallVector<unsigned> loops = nn::dropUnitLoops(nn::loopsOf(nn::resultMapOf(op)), sizes);
  if (!nn::hasWindow(data) || loops.empty() || weights.isFunctionOfDim(loops.back()) ||
      sizes[loops.back()].estimate() < kMinLineLength)
    return false;
  Size channels = 1, groups = 1, depth = 1;
  for (unsigned loop : nn::loopsOf(weights)) {
    bool isChannel = llvm::is_contained(loops, loop);
    (isChannel ? channels : depth) *= sizes[loop];
    groups *= isChannel && data.isFunctionOfDim(loop) ? sizes[loop] : 1;
  }
  Shape origin(sizes.size()), next = origin;
  next[loops.back()] = 1;
  Shape step = nn::evaluate(data, next);
  Size stride = nn::linearize(step, shape) - nn::linearize(nn::evaluate(data, origin), shape);
  if (channels.estimate() < kFewChannels)
    return stride.estimate() <= kMaxStride;
  return llvm::is_contained(step, stride) && groups == 1 &&
         (depth.estimate() <= kShallow || channels.estimate() < 2 * kFewChannels) &&
         getElementTypeOrSelf(op.getResult(0)).isFloat() && isLastProduct(op);
}

class LayoutChooser {
public:
  void visit(Operation *op) {
    if (op->getNumResults() == 0 || constants.isConstant(op->getResult(0)))
      return;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    TypeSwitch<Operation *>(op)
        .Case<linalg::GenericOp, tensor::ConcatOp>([&](auto typed) { visit(builder, typed); })
        .Case<nn::ReshapeOp, tensor::PadOp, tensor::ExtractSliceOp, linalg::SoftmaxOp>(
            [&](auto typed) {
              if (std::optional<Transposed> input = matchTranspose(op->getOperand(0)))
                sink(builder, typed, input->source, invertPermutationVector(input->order));
            });
  }

private:
  void visit(ImplicitLocOpBuilder &builder, linalg::GenericOp op) {
    for (OpOperand *input : op.getDpsInputOperands())
      while (std::optional<Transposed> earlier = matchTranspose(input->get()))
        nn::setOperand(
            op, *input, earlier->source,
            reorder(op.getMatchingIndexingMap(input), invertPermutationVector(earlier->order)));

    if (std::optional<Transposed> own = matchTranspose(op.getResult(0))) {
      if (isIdentityPermutation(own->order))
        replaceByReordered(builder, op.getResult(0), own->source, own->order);
      return;
    }
    AffineMap result = nn::resultMapOf(op);
    if (!result.isProjectedPermutation() ||
        !llvm::all_equal(
            ArrayRef<AffineMap>(op.getIndexingMapsArray()).take_back(op.getNumResults())))
      return;
    auto factors = op.getNumReductionLoops() > 0 ? nn::matchMultiplyAdd(op) : std::nullopt;
    Order order = factors ? orderOfProduct(builder, op, *factors) : orderOfInputs(op);
    if (isIdentityPermutation(order))
      return;
    linalg::GenericOp stored = cloneStoredAs(builder, op, order);
    for (auto [old, value] : llvm::zip_equal(op.getResults(), stored.getResults()))
      replaceByReordered(builder, old, value, order);
  }

  /// Channels are the loops that the weights share. They go last, unless planes suit better.
  Order orderOfProduct(ImplicitLocOpBuilder &builder, linalg::GenericOp op,
                       std::array<nn::Factor, 2> factors) {
    auto mapOf = [&](const nn::Factor &factor) {
      return op.getMatchingIndexingMap(factor.operand);
    };
    auto &[data, weights] = factors;
    if (nn::hasWindow(mapOf(weights)) ||
        (!nn::hasWindow(mapOf(data)) && constants.isConstant(data.operand->get())))
      std::swap(data, weights);
    auto isChannel = [&](AffineExpr index) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      return loop && mapOf(weights).isFunctionOfDim(loop.getPosition());
    };

    Shape dataShape = nn::shapeOf(data.operand->get());
    if (suitsPlanes(op, mapOf(data), dataShape, mapOf(weights)))
      return sortAxes(nn::shapeOf(op.getResult(0)), [](int64_t) { return 0; });
    Order dataOrder =
        sortAxes(dataShape, [&](int64_t axis) { return isChannel(mapOf(data).getResult(axis)); });
    bool isConvolution = nn::hasWindow(mapOf(data));
    if (isConvolution && !isIdentityPermutation(dataOrder))
      storeOperandAs(builder, op, *data.operand, dataOrder);
    bool channelsLast = isConvolution || (isIdentityPermutation(dataOrder) &&
                                          constants.isConstant(weights.operand->get()));
    return sortAxes(nn::shapeOf(op.getResult(0)), [&](int64_t axis) {
      return channelsLast && isChannel(nn::resultMapOf(op).getResult(axis));
    });
  }

  /// The order of the first whole input that differs from the result's.
  Order orderOfInputs(linalg::GenericOp op) {
    Shape shape = nn::shapeOf(op.getResult(0));
    AffineMap result = nn::resultMapOf(op);
    for (OpOperand *input : op.getDpsInputOperands()) {
      SmallVector<unsigned> loops = nn::loopsOf(op.getMatchingIndexingMap(input));
      auto rank = [&](int64_t axis) {
        return llvm::find(loops, result.getDimPosition(axis)) - loops.begin();
      };
      if (constants.isConstant(input->get()) || input->get().getDefiningOp<tensor::EmptyOp>() ||
          llvm::any_of(nonUnitAxes(shape),
                       [&](int64_t axis) { return rank(axis) == loops.size(); }))
        continue;
      if (Order order = sortAxes(shape, rank); !isIdentityPermutation(order))
        return order;
    }

    // A resize or a gather keeps its source's layout if it keeps the axis that is innermost there.
    for (auto extract : op.getBody()->getOps<tensor::ExtractOp>()) {
      std::optional<Transposed> source = matchTranspose(extract.getTensor());
      if (!source || source->order.size() != shape.size() || shape.empty())
        continue;
      Order order = invertPermutationVector(source->order);
      auto index = extract.getIndices()[order.back()].getDefiningOp<linalg::IndexOp>();
      if (index && index.getDim() == result.getDimPosition(order.back()))
        return order;
    }
    return sortAxes(shape, [](int64_t) { return 0; });
  }

  void visit(ImplicitLocOpBuilder &builder, tensor::ConcatOp op) {
    // Only when that leaves fewer transposes: a growing cache, say, should stay as it is.
    Order order;
    int64_t saved = 0;
    for (Value input : op.getInputs()) {
      if (constants.isConstant(input))
        continue;
      std::optional<Transposed> match = matchTranspose(input);
      if (match && order.empty())
        order = invertPermutationVector(match->order);
      saved += match && invertPermutationVector(match->order) == order ? 1 : -1;
    }
    if (saved <= 0)
      return;
    auto pieces = llvm::map_to_vector(
        op.getInputs(), [&](Value piece) { return transpose(builder, piece, order); });
    Value whole =
        tensor::ConcatOp::create(builder, invertPermutationVector(order)[op.getDim()], pieces);
    replaceByReordered(builder, op, whole, order);
  }

  // Each sink() gets the transpose's source, whose axes are those of the op's input in `order`.

  static void sink(ImplicitLocOpBuilder &builder, tensor::PadOp op, Value source,
                   const Order &order) {
    if (isPlain(op))
      replaceByReordered(builder, op, padReordered(builder, op, source, order), order);
  }

  static void sink(ImplicitLocOpBuilder &builder, tensor::ExtractSliceOp op, Value source,
                   const Order &order) {
    Value slice = tensor::ExtractSliceOp::create(
        builder, source, applyPermutation(op.getMixedOffsets(), order),
        applyPermutation(op.getMixedSizes(), order), applyPermutation(op.getMixedStrides(), order));
    replaceByReordered(builder, op, slice, order);
  }

  static void sink(ImplicitLocOpBuilder &builder, linalg::SoftmaxOp op, Value source,
                   const Order &order) {
    Value empty = nn::empty(builder, nn::shapeOf(source), getElementTypeOrSelf(source));
    auto softmax = linalg::SoftmaxOp::create(builder, empty.getType(), source, empty,
                                             invertPermutationVector(order)[op.getDimension()]);
    replaceByReordered(builder, op->getResult(0), softmax->getResult(0), order);
  }

  /// Possible when each group of axes that the reshape merges is also together in the source.
  static void sink(ImplicitLocOpBuilder &builder, nn::ReshapeOp op, Value source,
                   const Order &order) {
    Shape from = nn::shapeOf(op.getSource()), to = nn::shapeOf(op);
    Order stored = order;
    llvm::erase_if(stored, [&](int64_t axis) { return from[axis] == 1; });
    SmallVector<int64_t> fromAxes = nonUnitAxes(from), toAxes = nonUnitAxes(to), rank(to.size());
    auto sizesOf = [](ArrayRef<Size> shape, ArrayRef<int64_t> axes) {
      return llvm::map_to_vector(axes, [&](int64_t axis) { return shape[axis]; });
    };
    for (ArrayRef<int64_t> inputs = fromAxes, outputs = toAxes;
         !inputs.empty() || !outputs.empty();) {
      auto [i, j] = nn::firstReshapeGroup(sizesOf(from, inputs), sizesOf(to, outputs));
      auto *place = std::ranges::search(stored, inputs.take_front(i)).begin();
      if (place == stored.end())
        return;
      for (int64_t axis : outputs.take_front(j))
        rank[axis] = place - stored.begin();
      inputs = inputs.drop_front(i);
      outputs = outputs.drop_front(j);
    }
    Order newOrder = sortAxes(to, [&](int64_t axis) { return rank[axis]; });
    replaceByReordered(builder, op, nn::reshape(builder, source, applyPermutation(to, newOrder)),
                       newOrder);
  }

  nn::ConstantAnalysis constants;
};

/// Removes a transpose that moves no data, or that a contraction can do as it writes.
void absorbIntoProducer(linalg::GenericOp op) {
  std::optional<Transposed> match = matchTranspose(op.getResult(0));
  if (!match)
    return;
  SmallVector<int64_t> moved = llvm::map_to_vector(
      nonUnitAxes(nn::shapeOf(op.getResult(0))), [&](int64_t axis) { return match->order[axis]; });
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value replacement = match->source;
  if (!llvm::is_sorted(moved)) {
    auto producer = match->source.getDefiningOp<linalg::GenericOp>();
    if (!producer || !producer->hasOneUse() || !nn::matchMultiplyAdd(producer) ||
        producer->getBlock() != op->getBlock() || moved.back() != *llvm::max_element(moved))
      return;
    builder.setLoc(producer.getLoc());
    replacement = cloneStoredAs(builder, producer, match->order).getResult(0);
  }
  op.getResult(0).replaceAllUsesWith(nn::reshapeLike(builder, replacement, op.getResult(0)));
}

} // namespace

LogicalResult chooseLayouts(ModuleOp module) {
  // Replaced ops stay until the clean-up, so that the analysis never meets a reused address.
  LayoutChooser chooser;
  module.walk([&](Operation *op) {
    if (!isa_and_present<linalg::GenericOp>(op->getParentOp()))
      chooser.visit(op);
  });
  if (failed(cleanUp(module)))
    return failure();
  module.walk(absorbIntoProducer);
  return success();
}

} // namespace stickle::simplify
