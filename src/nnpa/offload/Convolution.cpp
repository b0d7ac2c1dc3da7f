// A contraction as the accelerator's Conv2D.
//
// The accelerator has no groups, and works on whole sticks of 64 channels. So groups are gathered
// into blocks that fill whole sticks, and each block is one convolution, whose kernel holds zeros
// between the channels of one group and the filters of another.
#include "ir/Expr.h"
#include "ir/Tensors.h"
#include "nnpa/offload/Costs.h"
#include "nnpa/offload/Image.h"
#include "nnpa/offload/Product.h"

#include <numeric>

namespace stickle::nnpa {
namespace {

struct Convolution {
  Value buildKernel(ImplicitLocOpBuilder &builder) const {
    auto [height, width] = image.kernel();
    Value weights =
        product.spread(builder, product.y, product.y.operand->get(),
                       {image.tapLoops(), image.channelLoops(), product.stack, product.columns});
    if (groupsPerBlock > 1) {
      // Axis 1 is the place in its block of the group whose channels these are, and axis 3 the
      // group whose filters these are.
      Shape shape{height * width, groupsPerBlock, channels, groups, filters};
      AffineMap each = builder.getMultiDimIdentityMap(shape.size());
      auto keepOwn = [&](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
        Value place = arith::RemUIOp::create(inner, linalg::IndexOp::create(inner, 3),
                                             Size(groupsPerBlock).build(inner));
        nn::Expr own(inner, linalg::IndexOp::create(inner, 1));
        return select(nn::Expr(inner, place) == own, nn::Expr(inner, x[0]), 0);
      };
      weights = reshaped(builder, weights, {height * width, channels, groups, filters});
      weights =
          nn::generic(builder, weights, nn::empty(builder, shape, getElementTypeOrSelf(weights)),
                      {each.dropResult(1), each}, keepOwn);
    }
    return reshaped(builder, weights, {height, width, groupsPerBlock * channels, groups * filters});
  }

  SmallVector<Value> operator()(Offloader &offloader) const {
    ImplicitLocOpBuilder &builder = offloader.builder;
    auto [input, attributes] = image.stick(offloader, 0.0);
    if (groupsPerBlock < groups)
      attributes.push_back(builder.getNamedAttr(
          "block", builder.getI64ArrayAttr({groupsPerBlock * channels, groupsPerBlock * filters})));
    Value kernel = offloader.stick(buildKernel(builder), ZDNN_HWCK);
    Value sums = offloader.make<zhigh::Conv2DOp>({input, kernel, offloader.absent()}, attributes);
    return {offloader.toResultOf(product.op, offloader.unstick(sums),
                                 join({image.positionLoops(), product.stack, product.columns}))};
  }

  const Product &product;
  Image image;
  /// `channels` and `filters` are those of one group.
  int64_t groups, channels, filters, groupsPerBlock;
};

} // namespace

std::optional<OffloadMatch> matchConvolution(const Product &product, Level level) {
  if (product.stack.size() > 1)
    return std::nullopt;
  std::optional<Image> image =
      Image::match(product.op, *product.x.operand, /*isConvolution=*/true,
                   product.stack.empty() ? std::nullopt : std::optional(product.stack.front()));
  if (!image || product.extent(image->positionLoops()) != product.extent(product.rows) ||
      product.extent(join({image->tapLoops(), image->channelLoops()})) !=
          product.extent(product.shared))
    return std::nullopt;

  std::optional<int64_t> groups = product.extent(product.stack).constant();
  std::optional<int64_t> channels = product.extent(image->channelLoops()).constant();
  std::optional<int64_t> filters = product.extent(product.columns).constant();
  if (!groups || !channels || !filters)
    return std::nullopt;
  int64_t shared = std::gcd(kStickElements, std::gcd(*channels, *filters));
  int64_t perBlock = std::min(*groups, kStickElements / shared);

  // A block's kernel is not split.
  auto [height, width] = image->kernel();
  if (!fits({{height, width, perBlock * *channels, perBlock * *filters}}, level))
    return std::nullopt;
  Convolution convolution{product, *image, *groups, *channels, *filters, perBlock};
  Cost each = productNanoseconds(1, product.extent(product.rows),
                                 height * width * padToStick(perBlock * *channels),
                                 perBlock * *filters, level);
  OffloadMatch match{convolution, ceilDiv(*groups, perBlock) * each};
  match.isDepthwise = *groups > 1 && *channels == 1;
  return match;
}

} // namespace stickle::nnpa
