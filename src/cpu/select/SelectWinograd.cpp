// Turns 3×3 convolutions of stride 1 with constant filters into cpu.winograd. The filters'
// transform is an ordinary product of constants, which constant evaluation computes.
#include "cpu/select/Selection.h"

#include "ir/Constants.h"
#include "ir/Tensors.h"

namespace stickle::cpu {
namespace {

using namespace winograd;
using nn::Shape;
using nn::Size;

/// With fewer pixels, fetching filters of four times the size takes longer than is saved. With
/// fewer channels, the transforms do.
constexpr int64_t kMinPixels = 144, kMinChannels = 24;
/// Tiles may reach so far past the image that they hold this many times its pixels.
constexpr int64_t kMaxWaste = 3;

struct Convolution {
  /// The axes of the filters that are their rows, columns, input and result channels.
  SmallVector<int64_t> filterAxes;
  int64_t dilation;
};

std::optional<Convolution> matchConvolution(const Contraction &product, const Remarks &remarks) {
  auto missed = [&](const Twine &why) { return remarks.missed("winograd", why); };
  AffineMap input = product.left.map, filters = product.right.map, result = product.resultMap;
  if (!nn::hasWindow(input))
    return std::nullopt;
  if (!product.accumulator().isF32() || !product.left.element().isF32() ||
      !product.right.element().isF32() || product.depth.size() != 3 || input.getNumResults() != 4 ||
      result.getNumResults() != 4 || filters.getNumResults() != 4)
    return missed("it is no ungrouped convolution of f32 images");

  auto loop = [&](unsigned position) { return getAffineDimExpr(position, input.getContext()); };
  Shape secondTap(product.loopSizes.size());
  secondTap[product.depth[0]] = 1;
  int64_t dilation = nn::evaluate(input.getResult(1), secondTap).estimate();
  SmallVector<AffineExpr> expected{
      result.getResult(0), result.getResult(1) + loop(product.depth[0]) * dilation,
      result.getResult(2) + loop(product.depth[1]) * dilation, loop(product.depth[2])};
  Shape depth = product.sizesOf(product.depth), shape = nn::shapeOf(product.init);
  if (dilation < 1 || input.getResults() != ArrayRef(expected) ||
      result.getResult(3) != loop(product.column) || depth[0] != kFilterSide ||
      depth[1] != kFilterSide)
    return missed("it is no 3x3 convolution of stride 1 with its channels last");
  if (depth[2].constant() < kMinChannels || shape[3].constant() < kMinChannels)
    return missed("it has fewer than " + Twine(kMinChannels) + " channels");
  int64_t pixels = (shape[1] * shape[2]).estimate(), stretch = kResultSide * dilation;
  if (pixels < kMinPixels ||
      (shape[1].roundUp(stretch) * shape[2].roundUp(stretch)).estimate() > kMaxWaste * pixels)
    return missed("the image is too small");
  // What lies past the last window would leak into the last tiles' padding.
  for (unsigned axis : {1, 2})
    if (nn::sizeOf(product.left.tensor, axis) != shape[axis] + (kFilterSide - 1) * dilation)
      return missed("the input may go on past the last window");

  Convolution convolution{.dilation = dilation};
  for (unsigned position : {product.depth[0], product.depth[1], product.depth[2], product.column}) {
    std::optional<unsigned> axis = filters.getResultPosition(loop(position));
    if (!axis)
      return missed("the filters lack an axis");
    convolution.filterAxes.push_back(*axis);
  }
  return convolution;
}

/// [36, 9]: what each tap of a filter adds to each point.
Value filterTransform(ImplicitLocOpBuilder &builder) {
  constexpr std::array kFinitePoints{0.0, kNear, -kNear, kFar, -kFar};
  auto weight = [&](int64_t point, int64_t tap) -> double {
    if (point == kFinitePoints.size())
      return tap == kFilterSide - 1;
    double value = std::pow(kFinitePoints[point], tap);
    for (double other : kFinitePoints)
      if (other != kFinitePoints[point])
        value /= kFinitePoints[point] - other;
    return value;
  };
  constexpr int64_t kTaps = kFilterSide * kFilterSide;
  SmallVector<float> weights;
  for (int64_t point : llvm::seq(kPoints))
    for (int64_t tap : llvm::seq(kTaps))
      weights.push_back(weight(point / kSide, tap / kFilterSide) *
                        weight(point % kSide, tap % kFilterSide));
  auto type = RankedTensorType::get({kPoints, kTaps}, builder.getF32Type());
  return arith::ConstantOp::create(builder, DenseElementsAttr::get(type, ArrayRef(weights)));
}

/// From [3, 3, C, K] to the form that cpu.winograd takes.
Value transformFilters(ImplicitLocOpBuilder &builder, Value filters, Value zero, int64_t width,
                       const Tuning &tuning) {
  int64_t channels = nn::sizeOf(filters, 2).estimate(), results = nn::sizeOf(filters, 3).estimate();
  int64_t allPanels = llvm::divideCeil(results, width),
          panels = llvm::divideCeil(tuning.winogradBlockChannels, width);
  while (allPanels % panels != 0)
    --panels;
  int64_t blocks = allPanels / panels, taps = kFilterSide * kFilterSide;
  int64_t matrix = panels * channels * width;

  filters = nn::pad(builder, filters, Shape(4), {0, 0, 0, allPanels * width - results}, zero);
  filters = nn::reshape(builder, filters, {taps, channels, blocks, panels, width});
  filters = nn::reshape(builder, nn::transpose(builder, filters, {2, 0, 3, 1, 4}),
                        {blocks, taps, matrix});

  AffineExpr block, point, element, tap;
  bindDims(builder.getContext(), block, point, element, tap);
  SmallVector<AffineExpr, 4> subscripts[] = {
      {point, tap}, {block, tap, element}, {block, point, element}};
  Value transformed = nn::generic(builder, {filterTransform(builder), filters},
                                  nn::fill(builder, {blocks, kPoints, matrix}, zero),
                                  AffineMap::inferFromExprList(subscripts, builder.getContext()),
                                  [](ImplicitLocOpBuilder &inner, ValueRange in) -> Value {
                                    return arith::AddFOp::create(
                                        inner, in[2], arith::MulFOp::create(inner, in[0], in[1]));
                                  });
  transformed.getDefiningOp()->setAttr(nn::kPrecomputeAttr, builder.getUnitAttr());
  return transformed;
}

/// Pads to whole tiles, within the convolution's own padding if that is zeros too.
Value padToTiles(ImplicitLocOpBuilder &builder, Value input, ArrayRef<Size> resultShape,
                 int64_t dilation, Value zero) {
  Shape low(4), high(4);
  for (unsigned axis : {1, 2})
    high[axis] = resultShape[axis].roundUp(kResultSide * dilation) + (kFilterSide - 1) * dilation -
                 nn::sizeOf(input, axis);
  if (llvm::count(high, 0) == high.size())
    return input;
  auto earlier = input.getDefiningOp<tensor::PadOp>();
  if (Value scalar = earlier ? earlier.getConstantPaddingValue() : Value();
      scalar && matchPattern(scalar, m_PosZeroFloat())) {
    input = earlier.getSource();
    for (unsigned axis : llvm::seq(4U)) {
      low[axis] = Size::of(earlier.getMixedLowPad()[axis]);
      high[axis] += Size::of(earlier.getMixedHighPad()[axis]);
    }
  }
  return nn::pad(builder, input, low, high, zero);
}

} // namespace

bool suitsWinograd(const Contraction &gemm, const Remarks &remarks) {
  return matchConvolution(gemm, remarks).has_value();
}

Value buildWinograd(ImplicitLocOpBuilder &builder, const Contraction &gemm, const Target &target,
                    const Remarks &remarks) {
  auto [filterAxes, dilation] = *matchConvolution(gemm, {});
  Tile tile = findTiles(gemm, /*isPacked=*/true, target, remarks).back();
  remarks.chose("winograd with the micro-kernel " + tile.kernel->name);
  Value zero = arith::ConstantOp::create(builder, builder.getF32FloatAttr(0));
  Value filters = transformFilters(builder, nn::transpose(builder, gemm.right.tensor, filterAxes),
                                   zero, tile.width(), target.tuning);
  Value input = padToTiles(builder, gemm.left.tensor, nn::shapeOf(gemm.init), dilation, zero);
  return WinogradOp::create(builder, gemm.init.getType(), input, filters, gemm.init,
                            tile.attribute(), dilation);
}

} // namespace stickle::cpu
