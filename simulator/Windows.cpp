// Pooling and convolution: a window that slides over the height and width of NHWC images.
#include "simulator/Contraction.h"
#include "simulator/Operation.h"

#include <algorithm>

using namespace stickle::nnpa;
using namespace stickle::sim;

namespace {

/// How the window moves along one axis.
struct Axis {
  int64_t input, kernel, stride;
  zdnn_pool_padding padding;

  int64_t outputSize() const {
    if (stride == 0)
      return 1;
    return ceilDiv(padding == SAME_PADDING ? input : input - kernel + 1, stride);
  }

  /// An odd total leaves the extra element at the end.
  int64_t paddingBefore() const {
    return std::max<int64_t>((outputSize() - 1) * stride + kernel - input, 0) / 2;
  }
};

class Window {
public:
  /// Requires `y` to hold one pixel for each position of the window, each with `channels` values.
  Window(const Sticks &x, zdnn_pool_padding padding, int64_t kernelHeight, int64_t kernelWidth,
         int64_t strideHeight, int64_t strideWidth, const Sticks &y, int64_t channels)
      : height{x.shape.dim3, kernelHeight, strideHeight, padding},
        width{x.shape.dim2, kernelWidth, strideWidth, padding} {
    require((strideHeight == 0) == (strideWidth == 0), ZDNN_INVALID_STRIDES);
    require(!coversInput() || padding == VALID_PADDING, ZDNN_INVALID_STRIDE_PADDING);
    require(padding <= SAME_PADDING, ZDNN_FUNC_RC_F000);
    for (const Axis &axis : {height, width})
      require(coversInput() ? axis.kernel == axis.input
                            : padding == SAME_PADDING || axis.kernel <= axis.input,
              ZDNN_INVALID_SHAPE);
    requireShape({y}, {x.shape.dim4, height.outputSize(), width.outputSize(), channels});
    top = height.paddingBefore();
    left = width.paddingBefore();
  }

  /// Both functions number their four refusals consecutively, but from different codes.
  void requireWithin(const WindowLimits &limits, zdnn_status firstRefusal) const {
    auto requireBoth = [&](int64_t Axis::*size, int64_t limit, uint32_t refusal) {
      require(height.*size <= limit && width.*size <= limit, zdnn_status{firstRefusal + refusal});
    };
    if (coversInput())
      return requireBoth(&Axis::kernel, limits.wholeInputKernel, 0);
    requireBoth(&Axis::kernel, limits.kernel, 1);
    requireBoth(&Axis::stride, limits.stride, 2);
    requireBoth(&Axis::input, limits.input, 3);
  }

  /// Calls `visit(tap, pixel)` for those of `taps` that lie on the image rather than on its
  /// padding, with the window placed for one pixel of the output. Taps are numbered in row-major
  /// order.
  template <typename Visit> void forEachTap(const RowIndex &output, Span taps, Visit visit) const {
    const int64_t firstH = output.i3 * height.stride - top,
                  firstW = output.i2 * width.stride - left;
    int64_t h = firstH + taps.begin / width.kernel, w = firstW + taps.begin % width.kernel;
    for (int64_t tap = taps.begin; tap < taps.begin + taps.count; ++tap) {
      if (h >= 0 && h < height.input && w >= 0 && w < width.input)
        visit(tap, RowIndex{output.i4, h, w});
      if (++w == firstW + width.kernel) {
        w = firstW;
        ++h;
      }
    }
  }

  Span allTaps() const { return {0, height.kernel * width.kernel}; }

private:
  bool coversInput() const { return height.stride == 0; }

  Axis height, width;
  int64_t top, left;
};

enum class Pooling { Average, Maximum };

zdnn_status pool(Pooling kind, const zdnn_ztensor *input, zdnn_pool_padding padding,
                 uint32_t kernelHeight, uint32_t kernelWidth, uint32_t strideHeight,
                 uint32_t strideWidth, zdnn_ztensor *output) {
  Sticks x(input), y(output);
  const int64_t channels = x.shape.dim1;
  const Window window(x, padding, kernelHeight, kernelWidth, strideHeight, strideWidth, y,
                      channels);
  requireFeatures({x, y});
  for (uint32_t size : {kernelHeight, kernelWidth})
    require(size != 0 && size <= zdnn_get_nnpa_max_dim_idx_size(), ZDNN_EXCEEDS_MDIS);
  window.requireWithin(kPoolLimits, ZDNN_FUNC_RC_F001);
  requireApart(y, {x});

  std::vector<float> pixel(channels), pooled(channels);
  // An average may cover a million pixels, too many to sum in f32.
  std::vector<double> sums(channels);
  for (int64_t row = 0; row < y.rowCount(); ++row) {
    std::ranges::fill(pooled, -INFINITY);
    std::ranges::fill(sums, 0);
    int64_t count = 0;
    window.forEachTap(y.indexOf(row), window.allTaps(), [&](int64_t, const RowIndex &source) {
      ++count;
      x.load(source, {0, channels}, pixel.data());
      if (kind == Pooling::Maximum)
        std::ranges::transform(pooled, pixel, pooled.begin(),
                               [](float u, float v) { return maximum(u, v); });
      else
        std::ranges::transform(sums, pixel, sums.begin(), std::plus());
    });
    if (kind == Pooling::Average)
      std::ranges::transform(sums, pooled.begin(), [=](double sum) { return sum / count; });
    y.store(row, pooled.data());
  }
  return finish(y, output);
}

/// Reads the matrix whose rows are the windows' contents, tap by tap, without building it.
RowAccess patchesOf(const Sticks &x, const Window &window, const Sticks &y) {
  return [&](int64_t row, Span columns, float *values) {
    const int64_t channels = x.shape.dim1, end = columns.begin + columns.count;
    const int64_t firstTap = columns.begin / channels;
    const Span taps = {firstTap, ceilDiv(end, channels) - firstTap};
    std::fill_n(values, columns.count, 0.0f);
    window.forEachTap(y.indexOf(row), taps, [&](int64_t tap, const RowIndex &source) {
      int64_t from = std::max(tap * channels, columns.begin),
              to = std::min((tap + 1) * channels, end);
      x.load(source, {from - tap * channels, to - from}, values + (from - columns.begin));
    });
  };
}

} // namespace

zdnn_status zdnn_avgpool2d(const zdnn_ztensor *input, zdnn_pool_padding padding,
                           uint32_t kernelHeight, uint32_t kernelWidth, uint32_t strideHeight,
                           uint32_t strideWidth, zdnn_ztensor *output) {
  return operation(Level::Z16, [&] {
    return pool(Pooling::Average, input, padding, kernelHeight, kernelWidth, strideHeight,
                strideWidth, output);
  });
}

zdnn_status zdnn_maxpool2d(const zdnn_ztensor *input, zdnn_pool_padding padding,
                           uint32_t kernelHeight, uint32_t kernelWidth, uint32_t strideHeight,
                           uint32_t strideWidth, zdnn_ztensor *output) {
  return operation(Level::Z16, [&] {
    return pool(Pooling::Maximum, input, padding, kernelHeight, kernelWidth, strideHeight,
                strideWidth, output);
  });
}

zdnn_status zdnn_meanreduce2d(const zdnn_ztensor *input, zdnn_ztensor *output) {
  return operation(Level::Z16, [&] {
    StickShape image = Sticks(input).shape;
    return pool(Pooling::Average, input, VALID_PADDING, image.dim3, image.dim2, 0, 0, output);
  });
}

zdnn_status zdnn_conv2d(const zdnn_ztensor *input, const zdnn_ztensor *kernelInput,
                        const zdnn_ztensor *biasInput, zdnn_pool_padding padding,
                        uint32_t strideHeight, uint32_t strideWidth, zdnn_conv2d_act activation,
                        const void *clipping, zdnn_ztensor *output) {
  return operation(Level::Z16, [&] {
    Sticks x(input), kernel(kernelInput), bias(biasInput), y(output);
    const auto [kernelHeight, kernelWidth, channels, filters] = kernel.shape;
    requireShape({bias}, {1, 1, 1, filters});
    require(channels == x.shape.dim1, ZDNN_INVALID_SHAPE);
    const Window window(x, padding, kernelHeight, kernelWidth, strideHeight, strideWidth, y,
                        filters);
    const bool rectifies = activation == CONV2D_ACT_RELU;
    const float low = rectifies ? 0 : -INFINITY,
                high = rectifies ? clippingBound(clipping) : INFINITY;
    require(kernel.type == x.type, ZDNN_INVALID_TYPE);
    requireFeatures({x, bias, y});
    require(kernel.format == ZDNN_FORMAT_4DKERNEL, ZDNN_UNSUPPORTED_FORMAT);
    requireAddressable({kernel});
    require(activation <= CONV2D_ACT_RELU, ZDNN_FUNC_RC_F001);
    window.requireWithin(kConvLimits, ZDNN_FUNC_RC_F002);
    requireApart(y, {x, kernel, bias});

    std::vector<float> terms(filters);
    bias.load(0, terms.data());
    contract(y.rowCount(), kernel.rowCount(), filters, patchesOf(x, window, y), rowsOf(kernel),
             [&, low, high](int64_t row, Span columns, float *sums) {
               std::transform(
                   sums, sums + columns.count, &terms[columns.begin], sums,
                   [=](float sum, float term) { return std::clamp(sum + term, low, high); });
               y.store(row, columns, sums);
             });
    return finish(y, output);
  });
}
