// What makes the simulator a z16 or a z17, and what it checks for every operation.
#include "Fixture.h"

#include <algorithm>
#include <cstring>
#include <thread>

namespace {

TEST(Machine, AnswersQueriesForItsLevel) {
  for (bool z17 : {false, true}) {
    Setting variable("STICKLE_SIM_MACHINE", z17 ? "z17" : "z16");
    EXPECT_TRUE(zdnn_is_nnpa_installed());
    EXPECT_EQ(zdnn_refresh_nnpa_query_result(), ZDNN_OK);
    EXPECT_TRUE(zdnn_is_nnpa_function_installed(2, NNPA_ADD, NNPA_MATMUL_OP_BCAST23));
    EXPECT_EQ(zdnn_is_nnpa_function_installed(2, NNPA_ADD, NNPA_GELU), z17);
    EXPECT_FALSE(zdnn_is_nnpa_function_installed(1, 48));
    EXPECT_TRUE(zdnn_is_nnpa_parmblk_fmt_installed(1, NNPA_PARMBLKFORMAT_0));
    EXPECT_EQ(zdnn_is_nnpa_parmblk_fmt_installed(2, NNPA_PARMBLKFORMAT_0, NNPA_PARMBLKFORMAT_1),
              z17);
    EXPECT_FALSE(zdnn_is_nnpa_parmblk_fmt_installed(1, 100));
    EXPECT_TRUE(zdnn_is_nnpa_datatype_installed(QUERY_DATATYPE_INTERNAL1));
    EXPECT_EQ(zdnn_is_nnpa_datatype_installed(0x82A0), z17);
    EXPECT_TRUE(zdnn_is_nnpa_layout_fmt_installed(0xC0000000));
    EXPECT_EQ(zdnn_is_nnpa_layout_fmt_installed(0xE0000001), z17);
    EXPECT_TRUE(zdnn_is_nnpa_conversion_installed(NNPA_DATATYPE_1, 0x6000));
    EXPECT_FALSE(zdnn_is_nnpa_conversion_installed(NNPA_8_BIT_BINARY_INT, 0x2000));
    EXPECT_EQ(zdnn_get_max_for_dim(1), z17 ? 2097152 : 32768);
    EXPECT_EQ(zdnn_get_max_for_dim(2), z17 ? 1048576 : 32768);
    EXPECT_EQ(zdnn_get_max_for_dim(3), 32768);
    EXPECT_EQ(zdnn_get_max_for_dim(5), 0);
    EXPECT_EQ(zdnn_get_nnpa_max_dim_idx_size(), 32768);
    EXPECT_EQ(zdnn_get_nnpa_max_tensor_size(), 0x100000000);
    EXPECT_EQ(zdnn_get_max_runnable_version(), z17 ? 0x0101FF : 0x0100FF);
    EXPECT_TRUE(zdnn_is_version_runnable(0x010001));
    EXPECT_EQ(zdnn_is_version_runnable(0x010101), z17);
    EXPECT_FALSE(zdnn_is_version_runnable(zdnn_get_library_version()));
    EXPECT_FALSE(zdnn_is_version_runnable(0x000400));
  }
}

TEST(Machine, MayLackTheAccelerator) {
  Tensor x(Array({1, 1, 1, 1}, 1.0));
  Setting variable("STICKLE_SIM_MACHINE", "none");
  EXPECT_FALSE(zdnn_is_nnpa_installed());
  EXPECT_FALSE(zdnn_is_version_runnable(0x010001));
  EXPECT_EQ(zdnn_refresh_nnpa_query_result(), ZDNN_UNAVAILABLE_FUNCTION);
  EXPECT_EQ(zdnn_exp(x, x), ZDNN_UNAVAILABLE_FUNCTION);
}

TEST(Machine, NamesAnUnknownSetting) {
  testing::internal::CaptureStderr();
  Setting variable("STICKLE_SIM_MACHINE", "z15");
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "error: STICKLE_SIM_MACHINE is 'z15', not z16, z17 or none\n");
  EXPECT_FALSE(zdnn_is_nnpa_installed());
}

TEST(Release, AnswersForItself) {
  for (auto [name, version, runnable] : {std::tuple("0.4.0", 0x000400, 0x0004FF),
                                         {"1.0.1", 0x010001, 0x0100FF},
                                         {"1.1.2", 0x010102, 0x0101FF}}) {
    Setting release("STICKLE_SIM_ZDNN", name);
    bool isNew = version >= 0x010100;
    EXPECT_STREQ(zdnn_get_library_version_str(), name);
    EXPECT_EQ(zdnn_get_library_version(), version);
    EXPECT_EQ(zdnn_get_max_runnable_version(), runnable);
    EXPECT_EQ(zdnn_is_version_runnable(0x010001), version >= 0x010000);
    EXPECT_EQ(zdnn_is_version_runnable(0x010101), isNew);
    // The machine is a z17 all the same.
    EXPECT_TRUE(zdnn_is_nnpa_function_installed(1, NNPA_GELU));
    EXPECT_TRUE(zdnn_sim_release_has("zdnn_relu"));
    EXPECT_EQ(zdnn_sim_release_has("zdnn_gelu"), isNew);
    EXPECT_EQ(zdnn_sim_release_has("zdnn_init_quantized_ztensor"), isNew);
    Tensor x(Array({1, 1, 1, 1}, 1.0));
    EXPECT_EQ(zdnn_gelu(x, x), isNew ? ZDNN_OK : ZDNN_UNAVAILABLE_FUNCTION);
    zdnn_tensor_desc indices = describe(ZDNN_1D, INT32, {3}), out;
    EXPECT_EQ(zdnn_generate_transformed_desc(&indices, &out), isNew ? ZDNN_OK : ZDNN_INVALID_TYPE);
  }
}

TEST(Release, NamesAnUnknownSetting) {
  testing::internal::CaptureStderr();
  Setting release("STICKLE_SIM_ZDNN", "1.0");
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "error: STICKLE_SIM_ZDNN is '1.0', not 0.4.0, 1.0.1, 1.1.2 or 1.2.0\n");
  EXPECT_FALSE(zdnn_is_nnpa_installed());
}

TEST(Machine, AZ16LacksTheNewerFunctions) {
  OnMachine z16(16);
  Tensor x(Array({1, 1, 1, 1}, 1.0)), y(Shape{1, 1, 1, 1});
  Tensor stack(Array({2, 1, 1, 1}, 1.0)), stackY(Shape{2, 1, 1, 1});
  for (zdnn_status status :
       {zdnn_sqrt(x, y), zdnn_invsqrt(x, 0, y), zdnn_gelu(x, y), zdnn_leaky_relu(x, nullptr, 0, y),
        zdnn_softmax_mask(x, nullptr, SOFTMAX_ACT_NONE, 0, y),
        zdnn_reduce(x, nullptr, REDUCE_OP_MINIMUM, y), zdnn_norm(x, x, y),
        zdnn_moments(x, MOMENTS_BESSEL_POPULATION, y, y), zdnn_layernorm(x, x, x, 0, 1, 0, y),
        zdnn_matmul_transpose_op(x, x, x, false, false, MATMUL_OP_ADDITION, y),
        zdnn_quantized_matmul_op(x, x, x, MATMUL_OP_ADDITION, 0, 1, false, false, false, nullptr,
                                 y),
        zdnn_matmul_bcast_op(x, stack, stack, MATMUL_BCAST_OP_ADDITION, stackY),
        zdnn_matmul_bcast_op(stack, x, x, MATMUL_BCAST_OP_GREATER, stackY)})
    EXPECT_EQ(status, ZDNN_UNAVAILABLE_FUNCTION);
  EXPECT_EQ(zdnn_matmul_bcast_op(stack, x, x, MATMUL_BCAST_OP_ADDITION, stackY), ZDNN_OK);
  EXPECT_EQ(zdnn_matmul_bcast_op(x, x, x, MATMUL_BCAST_OP_GREATER, y), ZDNN_OK);
}

TEST(Machine, EachThreadKeepsItsOwnLevel) {
  Tensor a(Array({1, 1, 40, 70}, 1.0)), b(Array({1, 1, 70, 50}, 2.0)), c(Array({1, 1, 1, 50}, 4.0));
  std::vector<std::jthread> threads;
  for (uint32_t level : {16, 17, 0, 16})
    threads.emplace_back([&, level] {
      EXPECT_EQ(zdnn_sim_set_thread_level(level), 0);
      for (int i = 0; i < 10; ++i) {
        zdnn_init();
        Tensor y(Shape{1, 1, 40, 50});
        EXPECT_EQ(zdnn_matmul_op(a, b, c, MATMUL_OP_ADDITION, y), ZDNN_OK);
        EXPECT_EQ(zdnn_sqrt(y, y), level == 16 ? ZDNN_UNAVAILABLE_FUNCTION : ZDNN_OK);
        EXPECT_TRUE(isRounded(y.read(), Array({1, 1, 40, 50}, level == 16 ? 144.0 : 12.0)));
      }
      EXPECT_EQ(zdnn_sim_set_thread_level(0), level);
    });
}

TEST(Machine, RefusesOperandsPastItsLimits) {
  auto statusAfter = [](uint32_t level, auto damage) {
    OnMachine machine(level);
    Tensor tensor(Array({1, 1, 1, 1}, 1.0));
    zdnn_ztensor copy = *tensor.operator->();
    damage(copy, tensor.transformed);
    return zdnn_tanh(&copy, &copy);
  };
  EXPECT_EQ(statusAfter(16, [](auto &, auto &d) { d.dim1 = 32769; }), ZDNN_EXCEEDS_MDIS);
  EXPECT_EQ(statusAfter(17, [](auto &, auto &d) { d.dim2 = 1048577; }), ZDNN_EXCEEDS_MDIS);
  EXPECT_EQ(statusAfter(17, [](auto &, auto &d) { d.dim3 = 0; }), ZDNN_EXCEEDS_MDIS);
  EXPECT_EQ(
      statusAfter(17, [](auto &, auto &d) { d.dim4 = d.dim3 = d.dim2 = d.dim1 = UINT32_MAX; }),
      ZDNN_EXCEEDS_MDIS);
  EXPECT_EQ(statusAfter(17, [](auto &, auto &d) { d.dim4 = 32768, d.dim3 = 33; }),
            ZDNN_EXCEEDS_MTS);
  EXPECT_EQ(
      statusAfter(17, [](auto &, auto &d) { d.dim4 = d.dim3 = 32768, d.dim2 = d.dim1 = 1048576; }),
      ZDNN_EXCEEDS_MTS);
  EXPECT_EQ(statusAfter(17, [](auto &, auto &d) { d.format = ZDNN_FORMAT_4DKERNEL; }),
            ZDNN_UNSUPPORTED_FORMAT);
  EXPECT_EQ(statusAfter(17, [](auto &, auto &d) { d.type = ZDNN_BINARY_INT8; }),
            ZDNN_UNSUPPORTED_TYPE);
  EXPECT_EQ(statusAfter(17, [](auto &t, auto &) { t.buffer = static_cast<char *>(t.buffer) + 2; }),
            ZDNN_MISALIGNED_TENSOR);
  EXPECT_EQ(statusAfter(17, [](auto &t, auto &) { t.buffer = nullptr; }), ZDNN_INVALID_BUFFER);
}

size_t ninfCount(Tensor &tensor) {
  return std::count(tensor.codes(), tensor.codes() + tensor->buffer_size / 2, 0xFFFF);
}

TEST(Padding, IsPoisonedWhereHardwareLeavesItUndefined) {
  Array ones({2, 3, 33, 70}, 1.0);
  Tensor x(ones), y(ones.shape);
  const size_t padding = y->buffer_size / 2 - ones.values.size();
  auto ninfsAfter = [&](auto call) {
    std::memset(y->buffer, 0, y->buffer_size);
    zdnn_reset_ztensor(y);
    EXPECT_EQ(call(), ZDNN_OK);
    return ninfCount(y);
  };
  EXPECT_GE(ninfCount(y), padding);
  EXPECT_EQ(ninfsAfter([&] { return zdnn_relu(x, nullptr, y); }), padding);
  EXPECT_EQ(ninfsAfter([&] { return zdnn_maxpool2d(x, SAME_PADDING, 2, 2, 1, 1, y); }), padding);

  // Only a z17 stickifies on the accelerator.
  auto stickify = [&] { return zdnn_transform_ztensor(y, ones.floats().data()); };
  EXPECT_EQ(ninfsAfter(stickify), padding);
  OnMachine z16(16);
  EXPECT_EQ(ninfsAfter(stickify), 0);
}

} // namespace
