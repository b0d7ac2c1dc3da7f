// Stickifying, unstickifying and the other calls that zDNN runs on the CPU.
#include "Fixture.h"

#include <bit>

namespace {

TEST(Transform, RoundsToNearestWithTiesAway) {
  // Each DLFLOAT16 magnitude, the tie above it, and the floats on both sides of that tie.
  Array exact({1, 1, 0x7FFE, 4}, [](int, int, int code, int place) {
    const uint32_t steps[] = {0, 0x1FFF, 0x2000, 0x2001};
    return std::bit_cast<float>(0x30000000 + (code << 14) + steps[place]) * (code % 2 ? -1 : 1);
  });
  EXPECT_TRUE(isRounded(Tensor(exact).read(), exact));
}

TEST(Transform, PlacesElementsAsDocumented) {
  Array array({2, 3, 40, 100}, 0.0);
  array.values[((1 * 3 + 2) * 40 + 33) * 100 + 70] = 1;
  array.values[((0 * 3 + 2) * 40 + 33) * 100 + 70] = -2;
  EXPECT_EQ(Tensor(array).codes()[94348 / 2], 0x3E00);
  EXPECT_EQ(Tensor(array, ZDNN_HWCK).codes()[69772 / 2], 0xC000);
}

TEST(Transform, TransposesChannelsFirst) {
  Array nchw = randomArray({2, 70, 3, 5});
  Tensor tensor(nchw, ZDNN_NCHW);
  EXPECT_TRUE(isRounded(tensor.read(), nchw));
  tensor.user = describe(ZDNN_NHWC, FP32, {2, 3, 5, 70});
  EXPECT_TRUE(isRounded(tensor.read(), Array({2, 3, 5, 70}, [&](int n, int h, int w, int c) {
                          return nchw(n, c, h, w);
                        })));
}

TEST(Transform, ConvertsSixteenBitTypes) {
  // 1 + 2^-10 is a tie; the smallest subnormal half is 2^-24.
  const uint16_t halves[] = {0x3C01, 0xC000, 0x0001};
  Tensor tensor(Shape{1, 1, 1, 3}, FP16);
  ASSERT_EQ(zdnn_transform_ztensor(tensor, halves), ZDNN_OK);
  EXPECT_EQ(decodeFrom(ZDNN_DLFLOAT16, tensor.codes(), 3),
            (std::vector{1 + 0x1p-9, -2.0, 0x1p-24}));

  std::array<uint16_t, 3> back;
  ASSERT_EQ(zdnn_transform_origtensor(tensor, back.data()), ZDNN_OK);
  EXPECT_EQ(back, (std::array<uint16_t, 3>{0x3C02, 0xC000, 0x0001}));

  tensor.codes()[0] = 0x3E03; // 1 + 3/512, which bfloat16 truncates to 1.
  tensor.codes()[1] = 0x5E00; // 65536
  EXPECT_EQ(zdnn_transform_origtensor(tensor, back.data()), ZDNN_CONVERT_FAILURE);
  tensor.user.type = BFLOAT;
  ASSERT_EQ(zdnn_transform_origtensor(tensor, back.data()), ZDNN_OK);
  EXPECT_EQ(back, (std::array<uint16_t, 3>{0x3F80, 0x4780, 0x3380}));
}

TEST(Transform, OverflowFailsOnTheCpuAndWarnsOnTheAccelerator) {
  auto expectStatus = [](uint32_t level, Shape shape, zdnn_status expected) {
    OnMachine machine(level);
    Tensor tensor(shape);
    std::vector<float> data = Array(shape, 1e10).floats();
    EXPECT_EQ(zdnn_transform_ztensor(tensor, data.data()), expected);
    EXPECT_EQ(tensor->is_transformed, expected != ZDNN_CONVERT_FAILURE);
    tensor->is_transformed = true;
    EXPECT_EQ(zdnn_transform_origtensor(tensor, data.data()), expected);
  };
  expectStatus(17, {1, 1, 1, 2049}, ZDNN_ELEMENT_RANGE_VIOLATION);
  expectStatus(17, {1, 1, 1, 2048}, ZDNN_CONVERT_FAILURE);
  expectStatus(17, {1, 1, 2049, 2}, ZDNN_CONVERT_FAILURE);
  expectStatus(16, {1, 1, 1, 2049}, ZDNN_CONVERT_FAILURE);
}

TEST(Transform, SaturationClampsOnlyFiniteValues) {
  const float data[] = {3e38f, -1e10f, INFINITY};
  Tensor tensor(Shape{1, 1, 1, 3});
  EXPECT_EQ(zdnn_transform_ztensor_with_saturation(tensor, data), ZDNN_ELEMENT_RANGE_VIOLATION);
  EXPECT_TRUE(isRounded(tensor.read(), Array({1, 1, 1, 3}, {kLargest, -kLargest, NAN})));

  const uint16_t infiniteHalf = 0x7C00;
  Tensor half(Shape{1, 1, 1, 1}, FP16);
  EXPECT_EQ(zdnn_transform_ztensor_with_saturation(half, &infiniteHalf), ZDNN_CONVERT_FAILURE);
}

TEST(Transform, Quantizes) {
  const float data[] = {0.25f, -1.25f, 0.7f, 1e6f, -1e6f};
  auto user = describe(ZDNN_1D, FP32, {5});
  Tensor tensor(user, {QUANTIZED_INT8, 0.5, 1});
  EXPECT_TRUE(zdnn_is_quantized_ztensor(tensor));
  EXPECT_EQ(zdnn_transform_quantized_ztensor(tensor, false, 3, 3, data),
            ZDNN_INVALID_CLIPPING_VALUE);
  {
    OnMachine z16(16);
    EXPECT_EQ(zdnn_transform_quantized_ztensor(tensor, false, -9, 100, data),
              ZDNN_UNAVAILABLE_FUNCTION);
  }
  ASSERT_EQ(zdnn_transform_quantized_ztensor(tensor, false, -9, 100, data), ZDNN_OK);
  EXPECT_EQ(decodeFrom(INT8, tensor->buffer, 5), (std::vector<double>{2, -2, 2, 100, -9}));

  const float notFinite[] = {1, 2, NAN, 4, 5};
  zdnn_reset_ztensor(tensor);
  EXPECT_EQ(zdnn_transform_quantized_ztensor(tensor, false, -9, 100, notFinite),
            ZDNN_ELEMENT_RANGE_VIOLATION);
  EXPECT_EQ(zdnn_transform_quantized_ztensor(Tensor(user, Quantization{QUANTIZED_WEIGHTS_INT8}),
                                             false, 0, 1, data),
            ZDNN_INVALID_TYPE);
}

TEST(Transform, RefusesBadTensors) {
  std::vector<float> data(200);
  auto stickifyAfter = [&](auto damage) {
    Tensor tensor(Shape{1, 1, 2, 100});
    zdnn_ztensor copy = *tensor.operator->();
    damage(copy);
    return zdnn_transform_ztensor(&copy, data.data());
  };
  EXPECT_EQ(stickifyAfter([](auto &t) { t.transformed_desc->format = zdnn_data_formats{7}; }),
            ZDNN_INVALID_FORMAT);
  EXPECT_EQ(stickifyAfter([](auto &t) { t.transformed_desc->layout = ZDNN_2D; }),
            ZDNN_INVALID_LAYOUT);
  EXPECT_EQ(stickifyAfter([](auto &t) { t.pre_transformed_desc->layout = ZDNN_FICO; }),
            ZDNN_INVALID_LAYOUT);
  EXPECT_EQ(stickifyAfter([](auto &t) { t.pre_transformed_desc->type = INT8; }), ZDNN_INVALID_TYPE);
  EXPECT_EQ(stickifyAfter([](auto &t) { t.transformed_desc->dim3 = 0; }), ZDNN_INVALID_SHAPE);
  EXPECT_EQ(stickifyAfter([](auto &t) { t.pre_transformed_desc->dim2 = 1; }), ZDNN_INVALID_SHAPE);
  EXPECT_EQ(stickifyAfter([](auto &t) { t.buffer = nullptr; }), ZDNN_INVALID_BUFFER);
  EXPECT_EQ(stickifyAfter([](auto &t) { t.buffer = static_cast<char *>(t.buffer) + 128; }),
            ZDNN_INVALID_BUFFER);
  EXPECT_EQ(stickifyAfter([](auto &t) { t.buffer_size -= 1; }), ZDNN_INVALID_BUFFER);
  EXPECT_EQ(stickifyAfter([](auto &t) { t.is_transformed = true; }), ZDNN_INVALID_STATE);

  EXPECT_EQ(zdnn_transform_origtensor(Tensor(Shape{1, 1, 2, 100}), data.data()),
            ZDNN_INVALID_STATE);
  Array ones({1, 1, 2, 100}, 1.0);
  EXPECT_EQ(zdnn_transform_origtensor(Tensor(ones, ZDNN_HWCK), data.data()), ZDNN_INVALID_LAYOUT);
  EXPECT_EQ(zdnn_transform_origtensor(Tensor(ones, {QUANTIZED_INT8}), data.data()),
            ZDNN_INVALID_TYPE);
}

TEST(Descriptors, RefuseWhatCannotBeTransformed) {
  zdnn_tensor_desc out, weights = describe(ZDNN_3DS, FP32, {1, 7, 5});
  auto concatenate = [&](zdnn_concat_info info) {
    return zdnn_generate_transformed_desc_concatenated(&weights, info, &out);
  };
  EXPECT_EQ(concatenate(USAGE_WEIGHTS | PREV_LAYER_BIDIR), ZDNN_INVALID_SHAPE);
  EXPECT_EQ(concatenate(USAGE_BIASES), ZDNN_INVALID_LAYOUT);
  EXPECT_EQ(concatenate(4 << BITSHIFT_USAGE), ZDNN_INVALID_CONCAT_INFO);
  EXPECT_EQ(concatenate(2 << BITSHIFT_RNN_TYPE), ZDNN_INVALID_CONCAT_INFO);
  EXPECT_EQ(
      zdnn_generate_quantized_transformed_desc(&weights, zdnn_quantized_transform_types{3}, &out),
      ZDNN_INVALID_TRANSFORM_TYPE);
  for (zdnn_data_types type : {INT8, INT32, ZDNN_DLFLOAT16}) {
    zdnn_tensor_desc other = describe(ZDNN_3DS, type, {1, 7, 5});
    EXPECT_EQ(zdnn_generate_transformed_desc(&other, &out),
              type == INT32 ? ZDNN_OK : ZDNN_INVALID_TYPE);
    EXPECT_EQ(zdnn_generate_transformed_desc_concatenated(&other, USAGE_WEIGHTS, &out),
              ZDNN_INVALID_TYPE);
  }
  zdnn_tensor_desc image = describe(ZDNN_NCHW, FP32, {1, 2, 3, 4});
  EXPECT_EQ(zdnn_generate_quantized_transformed_desc(&image, QUANTIZED_INT8, &out),
            ZDNN_INVALID_LAYOUT);

  // Twice the padded size is 2^32 + 128, which must not wrap to 128.
  Tensor huge(describe(ZDNN_4DS, FP32, {1, 2, 1, 0x80000001}));
  EXPECT_EQ(zdnn_allochelper_ztensor(huge), ZDNN_INVALID_SHAPE);
}

TEST(Reshape, KeepsRowMajorOrder) {
  Array array = randomArray({2, 3, 35, 66});
  for (Shape shape : {Shape{1, 1, 210, 66}, Shape{7, 2, 9, 110}}) {
    Tensor reshaped(shape);
    ASSERT_EQ(zdnn_reshape_ztensor(Tensor(array), reshaped), ZDNN_OK);
    EXPECT_TRUE(isRounded(reshaped.read(), Array(shape, array.values)));
    EXPECT_EQ(zdnn_reshape_ztensor(Tensor(array), reshaped), ZDNN_INVALID_STATE);
  }
  EXPECT_EQ(zdnn_reshape_ztensor(Tensor(array), Tensor(Shape{2, 3, 35, 65})), ZDNN_INVALID_SHAPE);
  EXPECT_EQ(zdnn_reshape_ztensor(Tensor(array, ZDNN_HWCK), Tensor(array.shape)),
            ZDNN_INVALID_LAYOUT);
}

TEST(Range, IncludesZero) {
  float min, max;
  ASSERT_EQ(zdnn_getrange_ztensor(Tensor(Array({2, 1, 1, 2}, {3, -7, 40, 0.5})), &min, &max),
            ZDNN_OK);
  EXPECT_EQ(std::pair(min, max), std::pair(-7.0f, 40.0f));
  ASSERT_EQ(zdnn_getrange_ztensor(Tensor(Array({1, 1, 1, 2}, {3, 5})), &min, &max), ZDNN_OK);
  EXPECT_EQ(std::pair(min, max), std::pair(0.0f, 5.0f));
}

TEST(Range, OfEachPairOfTypes) {
  auto limits = []<typename Bits>(zdnn_data_types transformed, zdnn_data_types user, Bits min,
                                  Bits max) {
    Bits limit;
    EXPECT_EQ(zdnn_get_min_limit(transformed, user, &limit), ZDNN_OK);
    EXPECT_EQ(limit, min);
    EXPECT_EQ(zdnn_get_max_limit(transformed, user, &limit), ZDNN_OK);
    EXPECT_EQ(limit, max);
  };
  limits(ZDNN_DLFLOAT16, FP32, -8573157376.0f, 8573157376.0f);
  limits(ZDNN_DLFLOAT16, FP16, uint16_t{0xFBFF}, uint16_t{0x7BFF});
  limits(ZDNN_DLFLOAT16, BFLOAT, uint16_t{0xCFFF}, uint16_t{0x4FFF});
  limits(ZDNN_BINARY_INT8, FP32, -128.0f, 127.0f);
  limits(ZDNN_BINARY_INT8, FP16, uint16_t{0xD800}, uint16_t{0x57F0});
  limits(ZDNN_BINARY_INT8, BFLOAT, uint16_t{0xC300}, uint16_t{0x42FE});
  limits(ZDNN_BINARY_INT8, INT8, int8_t{-128}, int8_t{127});
  limits(ZDNN_BINARY_INT32, INT32, INT32_MIN, INT32_MAX);
  float limit;
  EXPECT_EQ(zdnn_get_max_limit(ZDNN_DLFLOAT16, INT8, &limit), ZDNN_INVALID_TYPE);
}

} // namespace
