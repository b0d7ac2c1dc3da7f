// Pooling and convolution against loops over each window.
#include "Fixture.h"

#include <algorithm>

namespace {

struct Geometry {
  int height, width, kernelHeight, kernelWidth, strideHeight, strideWidth;
  zdnn_pool_padding padding;
  /// Worked out by hand.
  int outputHeight, outputWidth, top = 0, left = 0;

  /// Calls `visit(h, w, kh, kw)` for each tap that lies inside the image.
  template <typename Visit> void forEachTap(int oh, int ow, Visit visit) const {
    for (int kh = 0; kh < kernelHeight; ++kh)
      for (int kw = 0; kw < kernelWidth; ++kw) {
        int h = oh * strideHeight + kh - top, w = ow * strideWidth + kw - left;
        if (h >= 0 && h < height && w >= 0 && w < width)
          visit(h, w, kh, kw);
      }
  }
};

const Geometry kGeometries[] = {
    {5, 35, 1, 1, 1, 1, VALID_PADDING, 5, 35},
    {8, 7, 3, 2, 2, 3, VALID_PADDING, 3, 2},
    {4, 5, 3, 3, 1, 1, SAME_PADDING, 4, 5, 1, 1},
    {8, 7, 3, 3, 2, 2, SAME_PADDING, 4, 4, 0, 1}, // One row of padding, at the bottom.
    {6, 9, 4, 1, 1, 5, SAME_PADDING, 6, 2, 1, 0}, // The stride skips columns.
    {2, 3, 5, 7, 1, 1, SAME_PADDING, 2, 3, 2, 3}, // The kernel is larger than the image.
    {3, 70, 3, 70, 0, 0, VALID_PADDING, 1, 1},
};

TEST(Pooling, MatchesItsDefinition) {
  for (const Geometry &g : kGeometries) {
    SCOPED_TRACE(&g - kGeometries);
    // Mostly negative, so that padding taken for zero would show.
    Array x = randomArray({2, g.height, g.width, 67}, -9, 1);
    const Shape shape = {2, g.outputHeight, g.outputWidth, 67};
    Array maximum(shape, [&](int n, int oh, int ow, int c) {
      double largest = -kLargest;
      g.forEachTap(oh, ow,
                   [&](int h, int w, int, int) { largest = std::max(largest, x(n, h, w, c)); });
      return largest;
    });
    Array average(shape, [&](int n, int oh, int ow, int c) {
      double sum = 0, count = 0;
      g.forEachTap(oh, ow, [&](int h, int w, int, int) { sum += x(n, h, w, c), ++count; });
      return sum / count;
    });
    auto pool = [&](auto call) {
      Tensor y(shape);
      EXPECT_EQ(call(Tensor(x), g.padding, g.kernelHeight, g.kernelWidth, g.strideHeight,
                     g.strideWidth, y),
                ZDNN_OK);
      return y.read();
    };
    EXPECT_TRUE(isRounded(pool(zdnn_maxpool2d), maximum));
    EXPECT_TRUE(isClose(pool(zdnn_avgpool2d), average));
    if (g.strideHeight == 0) {
      Tensor y(shape);
      ASSERT_EQ(zdnn_meanreduce2d(Tensor(x), y), ZDNN_OK);
      EXPECT_TRUE(isClose(y.read(), average));
    }
  }
}

TEST(Pooling, KeepsNinf) {
  Tensor y(Shape{1, 1, 2, 1});
  EXPECT_EQ(zdnn_maxpool2d(Tensor(Array({1, 1, 3, 1}, {1, NAN, 2})), VALID_PADDING, 1, 2, 1, 1, y),
            ZDNN_ELEMENT_RANGE_VIOLATION);
  EXPECT_TRUE(isRounded(y.read(), Array({1, 1, 2, 1}, NAN)));
}

TEST(Convolution, MatchesItsDefinition) {
  for (const Geometry &g : kGeometries)
    for (auto [channels, filters] : {std::pair(3, 66), std::pair(70, 5)}) {
      SCOPED_TRACE(testing::Message() << &g - kGeometries << " with " << channels << " channels");
      Array x = randomArray({2, g.height, g.width, channels}),
            bias = randomArray({1, 1, 1, filters});
      Array kernel = randomArray({g.kernelHeight, g.kernelWidth, channels, filters});
      Array exact({2, g.outputHeight, g.outputWidth, filters}, [&](int n, int oh, int ow, int k) {
        double sum = bias(0, 0, 0, k);
        g.forEachTap(oh, ow, [&](int h, int w, int kh, int kw) {
          for (int c = 0; c < x.shape[3]; ++c)
            sum += x(n, h, w, c) * kernel(kh, kw, c, k);
        });
        return sum;
      });
      auto convolve = [&](zdnn_conv2d_act activation, const float *clipping) {
        Tensor y(exact.shape);
        EXPECT_EQ(zdnn_conv2d(Tensor(x), Tensor(kernel, ZDNN_HWCK), Tensor(bias), g.padding,
                              g.strideHeight, g.strideWidth, activation, clipping, y),
                  ZDNN_OK);
        return y.read();
      };
      const float bound = 1.5;
      const double slack = 1e-7 * g.kernelHeight * g.kernelWidth * channels;
      EXPECT_TRUE(isClose(convolve(CONV2D_ACT_NONE, &bound), exact, slack));
      EXPECT_TRUE(isClose(convolve(CONV2D_ACT_RELU, nullptr),
                          exact.map([](double v) { return std::fmax(v, 0); }), slack));
      EXPECT_TRUE(isClose(convolve(CONV2D_ACT_RELU, &bound),
                          exact.map([](double v) { return std::clamp(v, 0.0, 1.5); }), slack));
    }
}

/// The shape of a one-line image after a window without padding.
Shape lineAfter(int width, int kernel, int stride) {
  return {1, 1, stride == 0 ? 1 : (width - kernel) / stride + 1, 1};
}

TEST(Pooling, HasTheAcceleratorsLimits) {
  auto status = [](int width, int kernel, int stride, zdnn_pool_padding padding = VALID_PADDING) {
    return zdnn_avgpool2d(Tensor(Array({1, 1, width, 1}, 1.0)), padding, 1, kernel, stride != 0,
                          stride, Tensor(lineAfter(width, kernel, stride)));
  };
  EXPECT_EQ(status(1024, 64, 30), ZDNN_OK);
  EXPECT_EQ(status(1024, 1024, 0), ZDNN_OK);
  EXPECT_EQ(status(8, 1, 1, zdnn_pool_padding{2}), ZDNN_FUNC_RC_F000);
  EXPECT_EQ(status(1025, 1025, 0), ZDNN_FUNC_RC_F001);
  EXPECT_EQ(status(1024, 65, 30), ZDNN_FUNC_RC_F002);
  EXPECT_EQ(status(1024, 64, 31), ZDNN_FUNC_RC_F003);
  EXPECT_EQ(status(1025, 64, 30), ZDNN_FUNC_RC_F004);
  EXPECT_EQ(status(8, 0, 1), ZDNN_EXCEEDS_MDIS);
}

TEST(Convolution, HasTheAcceleratorsLimits) {
  auto status = [](int width, int kernel, int stride, zdnn_conv2d_act activation = CONV2D_ACT_NONE,
                   zdnn_data_layouts layout = ZDNN_HWCK) {
    return zdnn_conv2d(Tensor(Array({1, 1, width, 1}, 1.0)),
                       Tensor(Array({1, kernel, 1, 1}, 1.0), layout),
                       Tensor(Array({1, 1, 1, 1}, 1.0)), VALID_PADDING, stride != 0, stride,
                       activation, nullptr, Tensor(lineAfter(width, kernel, stride)));
  };
  EXPECT_EQ(status(2000, 64, 13), ZDNN_OK);
  EXPECT_EQ(status(448, 448, 0), ZDNN_OK);
  EXPECT_EQ(status(8, 1, 1, zdnn_conv2d_act{2}), ZDNN_FUNC_RC_F001);
  EXPECT_EQ(status(449, 449, 0), ZDNN_FUNC_RC_F002);
  EXPECT_EQ(status(2000, 65, 13), ZDNN_FUNC_RC_F003);
  EXPECT_EQ(status(2000, 64, 14), ZDNN_FUNC_RC_F004);
  EXPECT_EQ(status(8, 1, 1, CONV2D_ACT_NONE, ZDNN_NHWC), ZDNN_UNSUPPORTED_FORMAT);
}

} // namespace
