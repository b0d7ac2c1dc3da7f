#include "nnpa/offload/Image.h"

#include "ir/Tensors.h"
#include "lib/nnpa/DLFloat16.h"
#include "nnpa/offload/OffloadMatch.h"

namespace stickle::nnpa {
namespace {

/// Whether `pad`, which may be null, adds what is `number` to the accelerator.
bool fillsWith(tensor::PadOp pad, double number) {
  std::optional<double> filler =
      pad && pad.getConstantPaddingValue() ? numberIn(pad.getConstantPaddingValue()) : std::nullopt;
  return filler && toDLFloat16Saturating(*filler) == toDLFloat16Saturating(number);
}

/// A maximum's padding of -inf does no harm, and so must not be counted as saturating.
Value bringPaddingIntoRange(ImplicitLocOpBuilder &builder, Value tensor) {
  View view(tensor);
  auto pad = view.source.getDefiningOp<tensor::PadOp>();
  if (!fillsWith(pad, -kDLFloat16Max))
    return tensor;
  Value padded =
      nn::pad(builder, converted(builder, pad.getSource(), builder.getF32Type()),
              nn::toShape(pad.getMixedLowPad()), nn::toShape(pad.getMixedHighPad()),
              arith::ConstantOp::create(builder, builder.getF32FloatAttr(-kDLFloat16Max)));
  return view.apply(builder, padded);
}

} // namespace

std::optional<Image::Axis> Image::parse(linalg::GenericOp op, AffineExpr index,
                                        ArrayRef<Size> sizes) {
  Axis axis;
  AffineExpr rebuilt = getAffineConstantExpr(0, op.getContext());
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray())) {
    if (!index.isFunctionOfDim(loop))
      continue;
    Shape unit(sizes.size(), 0);
    unit[loop] = 1;
    int64_t step = nn::evaluate(index, unit).estimate();
    rebuilt = rebuilt + getAffineDimExpr(loop, op.getContext()) * step;
    bool isTap = kind == utils::IteratorType::reduction;
    std::optional<unsigned> &slot = isTap ? axis.tap : axis.position;
    if (slot || step < 1 || (isTap && step != 1 && sizes[loop] != 1))
      return std::nullopt;
    slot = loop;
    if (isTap)
      axis.kernel = sizes[loop].constant().value_or(INT64_MAX);
    else
      axis.stride = step;
  }
  if (simplifyAffineExpr(index - rebuilt, sizes.size(), 0) != 0)
    return std::nullopt;
  return axis;
}

/// Moves the groups' axis, and that of their channels if they have several, out of `all`.
bool Image::takeGroupedChannels(SmallVectorImpl<Axis> &all, unsigned groupLoop) {
  Axis *group = llvm::find_if(all, [&](const Axis &axis) { return axis.position == groupLoop; });
  if (group == all.end() || !group->isPlain())
    return false;
  axes[3] = {.number = group->number};
  Axis *next = all.erase(group);
  splitsChannels = next != all.end() && next->tap && !next->position;
  if (splitsChannels) {
    axes[3].tap = next->tap;
    for (next = all.erase(next); next != all.end(); ++next)
      --*next->number;
  }
  return true;
}

std::optional<Image> Image::match(linalg::GenericOp op, OpOperand &input, bool isConvolution,
                                  std::optional<unsigned> groupLoop) {
  Image image;
  image.input = &input;
  image.sizes = nn::loopSizesOf(op);
  Shape shape = nn::shapeOf(input.get());
  SmallVector<Axis> others;
  SmallVector<unsigned> seen;
  for (auto [number, index] : llvm::enumerate(op.getMatchingIndexingMap(&input).getResults())) {
    std::optional<Axis> axis = parse(op, index, image.sizes);
    if (!axis || (!axis->position && !axis->tap && shape[number] != 1))
      return std::nullopt;
    for (std::optional<unsigned> loop : {axis->position, axis->tap}) {
      if (loop && llvm::is_contained(seen, *loop))
        return std::nullopt;
      seen.push_back(loop.value_or(-1));
    }
    axis->number = number;
    others.push_back(*axis);
  }

  auto channels = llvm::find_if(llvm::reverse(others), [&](const Axis &axis) {
    return isConvolution ? axis.tap && !axis.position : axis.isPlain();
  });
  if (groupLoop) {
    if (!image.takeGroupedChannels(others, *groupLoop))
      return std::nullopt;
  } else if (channels != others.rend()) {
    image.axes[3] = *channels;
    others.erase(std::next(channels).base());
  }
  auto *batch = llvm::find_if(others, [](const Axis &axis) { return axis.isPlain(); });
  if (batch != others.end() && (others.size() == 3 || batch == others.begin())) {
    image.axes[0] = *batch;
    others.erase(batch);
  }
  if (others.size() > 2)
    return std::nullopt;
  llvm::copy(others, image.axes.begin() + 3 - others.size());

  const WindowLimits &limits = isConvolution ? kConvLimits : kPoolLimits;
  for (const Axis &axis : others)
    if (axis.kernel > limits.kernel || axis.stride > limits.stride)
      return std::nullopt;
  return image;
}

Value Image::mergeGroups(ImplicitLocOpBuilder &builder, Value tensor) const {
  if (!splitsChannels)
    return tensor;
  Shape shape = nn::shapeOf(tensor);
  Size *groups = &shape[*axes[3].number];
  groups[1] = groups[0] * groups[1];
  shape.erase(groups);
  return reshaped(builder, tensor, shape);
}

Value Image::toChannelsLast(ImplicitLocOpBuilder &builder, Value tensor) const {
  nn::Permutation permutation;
  Shape shape;
  for (const Axis &axis : axes) {
    shape.push_back(axis.number ? nn::sizeOf(tensor, *axis.number) : 1);
    if (axis.number)
      permutation.push_back(*axis.number);
  }
  return reshaped(builder, transposed(builder, tensor, permutation), shape);
}

bool Image::padsAsSame(tensor::PadOp pad) const {
  return llvm::all_of(llvm::enumerate(axes), [&](auto slot) {
    const Axis &axis = slot.value();
    if (!axis.number)
      return true;
    Size low = Size::of(pad.getMixedLowPad()[*axis.number]);
    if (slot.index() == 0 || slot.index() == 3)
      return low == 0 && Size::of(pad.getMixedHighPad()[*axis.number]) == 0;
    Size size = nn::sizeOf(pad.getSource(), *axis.number), count = windowCount(axis);
    Size total = Size::max((count - 1) * axis.stride + axis.kernel - size, 0);
    return count == size.ceilDiv(axis.stride) && low == total.floorDiv(2);
  });
}

std::pair<Value, SmallVector<NamedAttribute>> Image::stick(Offloader &offloader,
                                                           std::optional<double> neutral) const {
  ImplicitLocOpBuilder &builder = offloader.builder;
  Value tensor = mergeGroups(builder, input->get());
  auto pad = tensor.getDefiningOp<tensor::PadOp>();
  bool isSame = neutral && fillsWith(pad, *neutral) && padsAsSame(pad);
  if (isSame)
    tensor = pad.getSource();
  else if (neutral.value_or(0) < 0)
    tensor = bringPaddingIntoRange(builder, tensor);
  tensor = toChannelsLast(builder, tensor);
  if (!isSame) {
    // The hub may read fewer windows than fit.
    Shape whole = nn::shapeOf(tensor), read = whole;
    for (int slot : {1, 2}) {
      const Axis &axis = axes[slot];
      if (windowCount(axis) != (whole[slot] - axis.kernel).floorDiv(axis.stride) + 1)
        read[slot] = Size::max((windowCount(axis) - 1) * axis.stride + axis.kernel, 0);
    }
    if (read != whole)
      tensor = nn::slice(builder, tensor, Shape(4, 0), read);
  }
  return {
      offloader.stick(tensor, ZDNN_NHWC),
      {builder.getNamedAttr("kernel_shape", builder.getI64ArrayAttr(kernel())),
       builder.getNamedAttr("strides", builder.getI64ArrayAttr({axes[1].stride, axes[2].stride})),
       offloader.word("padding_type", isSame ? "SAME_PADDING" : "VALID_PADDING")}};
}

SmallVector<unsigned> Image::loopsIn(std::optional<unsigned> Axis::*role) const {
  SmallVector<unsigned> loops;
  for (const Axis &axis : ArrayRef(axes).drop_back())
    if (axis.*role)
      loops.push_back(*(axis.*role));
  return loops;
}

SmallVector<unsigned> Image::channelLoops() const {
  std::optional<unsigned> loop = axes[3].tap ? axes[3].tap : axes[3].position;
  return SmallVector<unsigned>(loop.has_value(), loop.value_or(0));
}

} // namespace stickle::nnpa
