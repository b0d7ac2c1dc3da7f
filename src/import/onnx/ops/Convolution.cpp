// Convolutions, each as one contraction over a padded input.
#include "import/onnx/ops/Convolution.h"

#include "import/onnx/ops/Axes.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Quantization.h"
#include "import/onnx/values/Loops.h"

namespace stickle::onnx {
namespace {

Tensor conv(Node &node) {
  Tensor sums =
      convolve(node[0], node[1], windowOfWeights(node, node[1]), node.positive("group", 1));
  return addPerChannel(sums, node.optional(2)).to(node[0].dtype());
}

/// The transposed convolution before any cropping. Output position `q * stride + phase` gathers
/// only the taps of that phase, so it is an ordinary convolution with a set of channels for each
/// phase, and no zero is multiplied.
Tensor convolveByPhase(const Tensor &input, const Tensor &weights, const Window &window,
                       const Size &groups) {
  int64_t rank = window.rank();
  Size inputs = divideExactly(weights.dim(0), groups, "{} channels do not divide into {} groups");
  Shape phases = toShape(window.strides), taps;
  for (int64_t axis : llvm::seq(rank))
    taps.push_back(window.extent(axis).ceilDiv(phases[axis]));
  Shape outputs = join({{groups, weights.dim(1)}, phases});
  Tensor regrouped = generate(join({outputs, {inputs}, taps}), [&](Scalars at) {
    Scalars source{at[0] * inputs + at[2 + rank], at[1]};
    Scalar exists = truth(true);
    for (auto [axis, dilation] : llvm::enumerate(window.dilations)) {
      Size offset = (at[2 + axis] + (taps[axis] - 1 - at[3 + rank + axis]) * phases[axis]).size();
      exists = exists && Scalar(offset) < window.extent(axis) && Scalar(offset.mod(dilation)) == 0;
      source.push_back(Size::min(offset.floorDiv(dilation), window.kernel[axis] - 1));
    }
    return select(exists, weights.at(source), 0);
  });

  Window dense(taps);
  for (int64_t axis : llvm::seq(rank))
    dense.low[axis] = dense.high[axis] = taps[axis] - 1;
  Tensor sums = convolve(input, regrouped.mergeAxes(0, outputs.size()), dense, groups);
  Integers interleaved{0, 1};
  Shape shape{input.dim(0), groups * weights.dim(1)};
  for (int64_t axis : llvm::seq(rank)) {
    interleaved.append({2 + rank + axis, 2 + axis});
    shape.push_back(sums.dim(2 + axis) * phases[axis]);
  }
  return sums.splitAxis(1, join({{shape[1]}, phases})).transpose(interleaved).reshape(shape);
}

Tensor convTranspose(Node &node) {
  Window window = windowOfWeights(node, node[1]);
  Tensor input = node[0].expectRank(2 + window.rank(), "the input");
  Integers extra = perAxis(node, "output_padding", window.rank(), 0);
  Integers wanted = node.integers("output_shape", Integers());
  if (!wanted.empty() && wanted.size() < window.rank())
    refuse("attribute 'output_shape' needs {0} entries", window.rank());
  Tensor whole = convolveByPhase(input, node[1], window, node.positive("group", 1));

  Shape low(2, 0), high(2, 0);
  for (auto [axis, stride] : llvm::enumerate(window.strides)) {
    const Size &size = input.dim(2 + axis);
    Size first = window.low[axis];
    Size full = (size - 1) * stride + window.extent(axis) + extra[axis];
    Size output = full - first - window.high[axis];
    if (!wanted.empty() || window.autoPad.starts_with("SAME")) {
      output = wanted.empty() ? size * stride : ArrayRef(wanted).take_back(window.rank())[axis];
      Size total = Size::max(full - output, 0);
      first = window.autoPad == "SAME_UPPER" ? total.floorDiv(2) : total.ceilDiv(2);
    }
    require(Scalar(output) >= 0, "the padding leaves a size of {}", output);
    low.push_back(0 - first);
    high.push_back(first + output - whole.dim(2 + axis));
  }
  return addPerChannel(whole.pad(low, high, 0), node.optional(2)).to(input.dtype());
}

/// Adds one tap of each block to a plane of the image, for the blocks in which it is no padding.
void addTap(const Tensor &terms, const Window &window, const Shape &image, X plane,
            const Scalars &tap, const Buffer &out) {
  Shape offsets, firsts, counts;
  for (auto [axis, stride, dilation] : llvm::enumerate(window.strides, window.dilations)) {
    Size reach = tap[axis].size() * dilation, first = 0, end = window.output[axis];
    offsets.push_back(reach - window.low[axis]);
    if (window.low[axis] != 0)
      first = Size::max((window.low[axis] - reach).ceilDiv(stride), 0);
    if (window.high[axis] != 0)
      end = Size::min((image[axis] - offsets.back()).ceilDiv(stride), end);
    firsts.push_back(first);
    counts.push_back(Size::max(end - first, 0));
  }
  auto add = [&](const Scalars &steps) {
    Scalars source = join<Scalars>({{plane}, tap}), place{plane};
    for (auto [axis, stride] : llvm::enumerate(window.strides)) {
      source.push_back(firsts[axis] + steps[axis]);
      place.push_back(source.back() * stride + offsets[axis]);
    }
    out.set(place, out.at(place) + terms.at(source));
  };
  forEachIndex(ArrayRef(counts).drop_back(), [&](const Scalars &row) {
    auto *visit = window.strides.back() == 1 ? forEachInLanes : forEach;
    visit(counts.back(), [&](X step) { add(join<Scalars>({row, {step}})); });
  });
}

Tensor col2Im(Node &node) {
  Shape image = checkedShape(node[1].elements());
  Window window(node, checkedShape(node[2].elements()));
  if (window.rank() != image.size())
    refuse("the image has {0} axes, but a block has {1}", image.size(), window.rank());
  if (image.empty())
    refuse("the image has no axes");
  window.slideOver(image);
  Tensor columns =
      node[0].expectRank(3, "the input").expectDim(2, nn::product(window.output), "the input");
  Size taps = nn::product(window.kernel);
  Size channels = divideExactly(columns.dim(1), taps, "{} rows do not divide into blocks of {}");
  Size planes = columns.dim(0) * channels;
  Tensor terms = columns.reshape(join({{planes}, window.kernel, window.output}));
  Tensor blank = zeros(join({{planes}, image}), columns.dtype().promoted());
  Tensor sums = update(blank, [&](const Buffer &out) {
    forEachOnThreads(planes, [&](Scalars plane) {
      forEachIndex(window.kernel,
                   [&](const Scalars &tap) { addTap(terms, window, image, plane[0], tap, out); });
    });
  });
  return sums.to(columns.dtype()).reshape(join({{columns.dim(0), channels}, image}));
}

Tensors causalConvWithState(Node &node) {
  Tensor input = node[0].expectRank(3, "the input"), weights = node[1].expectRank(3, "the weights");
  Window window(weights.dims(2));
  window.mayGiveNothing = true;
  if (node.opset >= 29)
    window.dilations[0] = node.positive("dilation", 1);
  Shape stateShape{input.dim(0), input.dim(1), window.extent(0) - 1};
  Tensor past = node.has(3) ? node[3].expectShape(stateShape, "the past state")
                            : zeros(stateShape, input.dtype());
  Tensor history = concat({past, input}, 2);
  Tensor output = addPerChannel(convolve(history, weights, window, input.dim(1)), node.optional(2));
  if (node.choice("activation", {"none", "silu", "swish"}) != "none")
    output = map(output, [](const Scalar &x) { return x * sigmoid(x); });
  return {output.to(input.dtype()), history.sliceAxis(2, input.dim(2), stateShape[2])};
}

} // namespace

Window windowOfWeights(Node &node, const Tensor &weights) {
  Shape kernel = weights.expectRankAtLeast(3, "the weights").dims(2);
  if (node.hasAttribute("kernel_shape"))
    kernel = toShape(perAxis(node, "kernel_shape", kernel.size(), 1));
  weights.expectShape(join({weights.dims(0, 2), kernel}), "the weights");
  return {node, kernel};
}

Tensor convolve(const Tensor &input, const Tensor &weights, Window window, const Size &groups) {
  if (auto product = matchIntegerProduct(input, weights, 0, nn::product(weights.dims(1)))) {
    Tensor sums = convolve(product->input, product->weights, window, groups);
    return sums.to(product->scale.dtype()) * product->scale.alignAt(1, sums.rank());
  }
  Size outputs =
      divideExactly(weights.dim(0), groups, "{} output channels do not divide into {} groups");
  Size inputs = weights.dim(1), channels = input.expectRank(weights.rank(), "the input").dim(1);
  require(Scalar(channels) == groups * inputs,
          "the input has {} channels, but the weights are for {} groups of {}",
          {channels, groups, inputs});
  window.slideOver(input.dims(2));

  // The loops are the batch, the groups, a group's outputs, the positions, a group's inputs and the
  // taps. A grouped convolution leaves out the channel loops of size 1.
  Shape group(groups != 1, groups), output(groups == 1 || outputs != 1, outputs);
  Shape reduced(groups == 1 || inputs != 1, inputs);
  int64_t firstPosition = 1 + group.size() + output.size(), kept = firstPosition + window.rank();
  int64_t firstTap = kept + reduced.size();
  Operand x{window.pad(input.splitAxis(1, groups * inputs), 0).splitAxis(1, join({group, reduced})),
            join<Subscripts>({loopRange(0, 1 + group.size()), loopRange(kept, reduced.size()),
                              window.subscripts(builder().getContext(), firstPosition, firstTap)})};
  Operand w{weights.reshape(join({group, output, reduced, window.kernel})),
            join<Subscripts>({loopRange(1, firstPosition - 1),
                              loopRange(kept, reduced.size() + window.rank())})};
  Shape loops = join({{input.dim(0)}, group, output, window.output, reduced, window.kernel});
  return contract(loops, x, w, loopRange(0, kept))
      .reshape(join({{input.dim(0), weights.dim(0)}, window.output}));
}

Tensor addPerChannel(const Tensor &input, const Tensor &bias) {
  if (!bias)
    return input;
  return input + bias.expectShape(input.dim(1), "the bias").alignAt(1, input.rank());
}

const OperatorTable kConvolutionOperators = {
    {"CausalConvWithState", 27, causalConvWithState},
    {"Col2Im", 18, col2Im},
    {"Conv", 1, conv},
    {"ConvTranspose", 1, convTranspose},
};

} // namespace stickle::onnx
