// A contraction becomes a Conv2D where that fits, and otherwise a MatMul. Copying out its windows
// makes any convolution a product, so dilated, 3-D and widely strided ones are offloaded too.
#include "nnpa/offload/Product.h"

#include "nnpa/offload/Costs.h"

namespace stickle::nnpa {
namespace {

using namespace zhigh;

AffineMap mapOf(linalg::GenericOp op, const nn::Factor &factor) {
  return op.getMatchingIndexingMap(factor.operand);
}

/// One operand of a MatMul.
struct Matrices {
  Value sticks;
  bool isTransposed = false;
};

std::pair<Loops, Loops> splitLast(ArrayRef<unsigned> loops) {
  size_t outer = loops.empty() ? 0 : loops.size() - 1;
  return {Loops(loops.take_front(outer)), Loops(loops.drop_front(outer))};
}

Value multiply(const Product &product, Level level, Offloader &offloader) {
  auto merge = [&](const nn::Factor &factor, ArrayRef<Loops> groups) {
    return product.merge(offloader.builder, factor, factor.operand->get(), groups);
  };
  // The operand, if the accelerator holds it so or, on a z17, transposed.
  auto findHeld = [&](const nn::Factor &factor, SmallVector<Loops> groups) -> Matrices {
    if (!findStickified(factor.operand->get()))
      return {};
    Layout layout = *layoutForRank(groups.size());
    Value sticks = offloader.findSticks(merge(factor, groups), layout);
    if (sticks || !isAvailable(OpKind::MatMulTransposed, level))
      return {sticks};
    std::swap(groups.back(), groups.end()[-2]);
    return {offloader.findSticks(merge(factor, groups), layout), true};
  };
  auto stick = [&](const nn::Factor &factor) -> Matrices {
    SmallVector<Loops> groups = product.groupsOf(factor);
    if (Matrices held = findHeld(factor, groups); held.sticks)
      return held;
    return {offloader.stick(merge(factor, groups), *layoutForRank(groups.size()))};
  };

  Matrices x, y;
  Loops resultOrder = join({product.stack, product.rows, product.columns});
  auto [outer, inner] = splitLast(product.rows);
  auto [stack, columns] = splitLast(product.columns);
  if (product.stack.empty())
    x = findHeld(product.x, {outer, inner, product.shared});
  if (product.stack.empty() && !x.sticks && isAvailable(OpKind::MatMulBroadcastX, level))
    y = findHeld(product.y, {stack, product.shared, columns});
  if (!x.sticks)
    x = stick(product.x);
  if (y.sticks)
    resultOrder = join({stack, product.rows, columns});
  else
    y = stick(product.y);
  Value result =
      offloader.make<MatMulOp>({x.sticks, y.sticks, offloader.absent()},
                               {flagAttribute(offloader.builder, "transposeA", x.isTransposed),
                                flagAttribute(offloader.builder, "transposeB", y.isTransposed)});
  return offloader.toResultOf(product.op, offloader.unstick(result), resultOrder);
}

OffloadMatch matchFloatProduct(const Product &product, const OffloadOptions &options) {
  bool hasWindow = nn::hasWindow(mapOf(product.op, product.x));
  bool quantizes = options.quantize && !hasWindow && product.stack.empty() && product.hasConstantY;
  auto build = [=](Offloader &offloader) -> SmallVector<Value> {
    if (quantizes)
      return {quantizeProduct(product, offloader)};
    // A product over the channels of an image that is held is a convolution of one tap.
    std::optional<Stickified> held = findStickified(product.x.operand->get());
    bool isImage = held && layoutOf(held->sticks) == ZDNN_NHWC && product.rows.size() == 3;
    if (hasWindow || (isImage && product.stack.empty()))
      if (std::optional<OffloadMatch> convolution = matchConvolution(product, options.level))
        return convolution->build(offloader);
    return {multiply(product, options.level, offloader)};
  };
  if (hasWindow && !product.stack.empty()) {
    if (std::optional<OffloadMatch> grouped = matchConvolution(product, options.level)) {
      grouped->build = build;
      return *grouped;
    }
    // As a product, each group is padded to a stick, and its windows are copied for few filters.
    if (product.extent(product.columns).estimate() < kStickElements / 4)
      return OffloadMatch::refuse(
          "its groups are narrow, and such a convolution must be undilated, over "
          "two axes, with windows up to 64 and strides up to 13",
          "wider groups, or no dilation");
  }
  return {build, product.nanoseconds(options.level)};
}

} // namespace

Product::Product(linalg::GenericOp op, nn::ConstantAnalysis &constants)
    : op(op), sizes(nn::loopSizesOf(op)) {
  std::array<nn::Factor, 2> factors = *nn::matchMultiplyAdd(op);
  Loops kept = nn::loopsOf(nn::resultMapOf(op));
  auto suitsY = [&](const nn::Factor &factor) {
    AffineMap map = mapOf(op, factor);
    return std::tuple(!nn::hasWindow(map), constants.isConstant(factor.operand->get()),
                      !kept.empty() && map.isFunctionOfDim(kept.back()));
  };
  bool swaps = suitsY(factors[0]) > suitsY(factors[1]);
  x = factors[swaps];
  y = factors[!swaps];
  hasConstantY = constants.isConstant(y.operand->get());
  for (unsigned loop : kept) {
    bool inX = mapOf(op, x).isFunctionOfDim(loop), inY = mapOf(op, y).isFunctionOfDim(loop);
    (inY && !inX ? columns : inY && sizes[loop] != 1 ? stack : rows).push_back(loop);
  }
  shared = nn::reductionLoopsOf(nn::resultMapOf(op), mapOf(op, x));
}

Size Product::extent(const Loops &loops) const {
  return nn::product(llvm::map_to_vector<4>(loops, [&](unsigned loop) { return sizes[loop]; }));
}

Value Product::spread(ImplicitLocOpBuilder &builder, const nn::Factor &factor, Value tensor,
                      ArrayRef<Loops> groups) const {
  return arrange(builder, tensor, mapOf(op, factor), sizes, join(groups));
}

Value Product::merge(ImplicitLocOpBuilder &builder, const nn::Factor &factor, Value tensor,
                     ArrayRef<Loops> groups) const {
  return reshaped(
      builder, spread(builder, factor, tensor, groups),
      llvm::map_to_vector<4>(groups, [&](const Loops &group) { return extent(group); }));
}

SmallVector<Loops> Product::groupsOf(const nn::Factor &factor) const {
  bool isX = factor.operand == x.operand;
  Loops first = isX ? rows : shared, second = isX ? shared : columns;
  return stack.empty() ? SmallVector<Loops>{first, second}
                       : SmallVector<Loops>{stack, first, second};
}

Value Product::finish(Offloader &offloader, Value tensor) const {
  return offloader.toResultOf(op, tensor, join({stack, rows, columns}));
}

Cost Product::nanoseconds(Level level) const {
  return productNanoseconds(extent(stack), extent(rows), extent(shared), extent(columns), level);
}

OffloadMatch matchContraction(linalg::GenericOp op, const OffloadOptions &options,
                              nn::ConstantAnalysis &constants) {
  Product product(op, constants);
  bool isFloat = isa<FloatType>(getElementTypeOrSelf(op.getResult(0)));
  auto holdsFloats = [](const nn::Factor &factor) {
    return isa<FloatType>(getElementTypeOrSelf(factor.operand->get()));
  };
  auto onlyWidens = [](const nn::Factor &factor) {
    return isa<BlockArgument>(factor.value) || factor.value.getDefiningOp<arith::ExtFOp>();
  };
  OffloadMatch match;
  bool isGrouped = nn::hasWindow(mapOf(op, product.x)) && !product.stack.empty();
  bool isDotProducts = !isGrouped && !product.stack.empty() && product.extent(product.rows) == 1 &&
                       product.extent(product.columns) == 1;
  if (isGrouped && !isFloat)
    match = OffloadMatch::refuse("the accelerator has no grouped convolution of integers",
                                 "computing it in floats");
  else if (product.shared.empty() || isDotProducts)
    match = OffloadMatch::refuse("it multiplies vectors, not matrices",
                                 "writing it as a product of matrices");
  else if (numberIn(op.getOutputs()[0]) != 0)
    match = OffloadMatch::refuse("its sums do not start from zero");
  else if (!isFloat)
    match = matchIntegerProduct(product, options.level);
  else if (!holdsFloats(product.x) || !holdsFloats(product.y))
    match = OffloadMatch::refuse("it multiplies integers by floats", "computing it in floats");
  else if (!onlyWidens(product.x) || !onlyWidens(product.y))
    match = OffloadMatch::refuse("it rounds its factors, which the accelerator cannot");
  else
    match = matchFloatProduct(product, options);
  match.isHeavy = true;
  return match;
}

} // namespace stickle::nnpa
