// Every form of matmul, plain and quantized, against sums in double precision.
#include "Fixture.h"

#include <algorithm>

namespace {

Array transposed(const Array &x) {
  return {{x.shape[0], 1, x.shape[3], x.shape[2]},
          [&](int s, int, int i, int j) { return x(s, 0, j, i); }};
}

Array product(const Array &a, const Array &b) {
  Shape shape = {std::max(a.shape[0], b.shape[0]), 1, a.shape[2], b.shape[3]};
  return {shape, [&](int s, int, int i, int j) {
            double sum = 0;
            for (int k = 0; k < a.shape[3]; ++k)
              sum += a(s, 0, i, k) * b(s, 0, k, j);
            return sum;
          }};
}

Array plus(const Array &a, const Array &b) {
  return {a.shape, [&](auto... i) { return a(i...) + b(i...); }};
}

Array randomIntegers(Shape shape, double limit) {
  return randomArray(shape, -limit, limit).map([](double value) { return std::round(value); });
}

Array compared(const Array &a, int op, const Array &b) {
  return {a.shape, [&](auto... i) {
            double x = a(i...), y = b(i...);
            const bool outcomes[] = {x > y, x >= y, x == y, x != y, x <= y, x < y};
            return outcomes[op - MATMUL_OP_GREATER];
          }};
}

/// Stacks of a and of b.
constexpr std::pair<int, int> kStackForms[] = {{1, 1}, {3, 3}, {3, 1}, {1, 3}};

TEST(MatMul, EveryFormAndEdge) {
  // The larger sizes cross the simulator's blocks.
  const std::array<int, 3> sizes[] = {{1, 1, 1},    {1, 300, 70}, {33, 65, 1},
                                      {32, 64, 64}, {259, 5, 9},  {3, 259, 390}};
  for (auto [m, n, p] : sizes)
    for (auto [stacksA, stacksB] : kStackForms) {
      SCOPED_TRACE(testing::Message()
                   << stacksA << "x" << m << "x" << n << " " << stacksB << "x" << p);
      Array a = randomArray({stacksA, 1, m, n}), b = randomArray({stacksB, 1, n, p}),
            c = randomArray({stacksB, 1, 1, p});
      Array exact = plus(product(a, b), c);
      auto expectExact = [&](auto call) {
        Tensor y(exact.shape);
        ASSERT_EQ(call(y), ZDNN_OK);
        EXPECT_TRUE(isClose(y.read(), exact, 1e-7 * n));
      };
      if (stacksA == stacksB)
        expectExact([&](Tensor &y) {
          return zdnn_matmul_op(Tensor(a), Tensor(b), Tensor(c), MATMUL_OP_ADDITION, y);
        });
      expectExact([&](Tensor &y) {
        return zdnn_matmul_bcast_op(Tensor(a), Tensor(b), Tensor(c), MATMUL_BCAST_OP_ADDITION, y);
      });
      for (bool flipA : {false, true})
        for (bool flipB : {false, true})
          expectExact([&](Tensor &y) {
            return zdnn_matmul_transpose_op(Tensor(flipA ? transposed(a) : a),
                                            Tensor(flipB ? transposed(b) : b), Tensor(c), flipA,
                                            flipB, MATMUL_OP_ADDITION, y);
          });
    }
}

TEST(MatMul, Compares) {
  Array a = randomIntegers({2, 1, 33, 5}, 2), b = randomIntegers({1, 1, 5, 70}, 2),
        c = randomIntegers({1, 1, 1, 70}, 2);
  for (uint32_t op = MATMUL_OP_GREATER; op <= MATMUL_OP_LESSER; ++op) {
    Tensor y(Shape{2, 1, 33, 70});
    ASSERT_EQ(zdnn_matmul_bcast_op(Tensor(a), Tensor(b), Tensor(c), zdnn_matmul_bcast_ops{op}, y),
              ZDNN_OK);
    EXPECT_TRUE(isRounded(y.read(), compared(product(a, b), op, c))) << op;
  }
}

TEST(MatMul, WarnsOfOverflowButStillWrites) {
  Array a({1, 1, 2, 64}, [](int, int, int i, int) { return i == 0 ? 1e5 : 1; }),
      b({1, 1, 64, 1}, 1024.0 * 100);
  Tensor y(Shape{1, 1, 2, 1});
  EXPECT_EQ(
      zdnn_matmul_op(Tensor(a), Tensor(b), Tensor(Array({1, 1, 1, 1}, 0.0)), MATMUL_OP_ADDITION, y),
      ZDNN_ELEMENT_RANGE_VIOLATION);
  EXPECT_TRUE(isRounded(y.read(), Array({1, 1, 2, 1}, {NAN, 64 * 1024.0 * 100})));
}

TEST(MatMul, Refuses) {
  Tensor square(randomArray({1, 1, 4, 4})), bias(randomArray({1, 1, 1, 4})), y(Shape{1, 1, 4, 4});
  EXPECT_EQ(zdnn_matmul_op(square, square, bias, zdnn_matmul_ops{7}, y), ZDNN_FUNC_RC_F000);
  EXPECT_EQ(zdnn_matmul_op(square, square, bias, MATMUL_OP_ADDITION, square), ZDNN_INVALID_BUFFER);
  EXPECT_EQ(zdnn_matmul_op(square, square, nullptr, MATMUL_OP_ADDITION, y), ZDNN_INVALID_BUFFER);
}

/// Operands as stored, with their scales and offsets. The scales are powers of two and the numbers
/// small, so every stage is exact and the result must be that of real arithmetic.
struct QuantizedProblem {
  Quantization a, b, c = {QUANTIZED_INT8, 0.25, -3}, y = {QUANTIZED_DLFLOAT16, 0.5, 5};
  Array qa, qb, qc;

  QuantizedProblem(std::pair<int, int> stacks, zdnn_quantized_transform_types kindA, float offsetA,
                   float offsetB)
      : a{kindA, 0.25, offsetA}, b{QUANTIZED_WEIGHTS_INT8, 0.5, offsetB},
        qa(randomIntegers({stacks.first, 1, 33, 7}, 3)),
        qb(randomIntegers({stacks.second, 1, 7, 130}, 3)),
        qc(randomIntegers({stacks.second, 1, 1, 130}, 20)) {}

  static Array real(const Array &q, Quantization how) {
    return q.map([&](double value) { return (value - how.offset) * how.scale; });
  }
  Array realProduct() const { return product(real(qa, a), real(qb, b)); }
  Tensor tensorA() const { return {a.kind == QUANTIZED_INT8 ? qa : real(qa, a), a}; }
  Tensor tensorY() const { return {Array(realProduct().shape, 0.0), y}; }
};

TEST(QuantizedMatMul, AgreesWithRealArithmetic) {
  for (auto stacks : kStackForms)
    for (auto kindA : {QUANTIZED_INT8, QUANTIZED_DLFLOAT16})
      for (float offsetB : {0, -2}) {
        QuantizedProblem p(stacks, kindA, 1, offsetB);
        Array exact = plus(p.realProduct(), p.real(p.qc, p.c)).map([](double value) {
          return value / 0.5 + 5;
        });
        for (bool clips : {false, true})
          for (bool dequantizes : {false, true}) {
            Array expected = exact.map(
                [&](double q) { return clips ? std::clamp(std::nearbyint(q), -4.0, 15.0) : q; });
            Tensor y = p.tensorY();
            ASSERT_EQ(zdnn_quantized_matmul_op(p.tensorA(), Tensor(p.qb, p.b), Tensor(p.qc, p.c),
                                               MATMUL_OP_ADDITION, -4, 15, !clips, dequantizes,
                                               false, nullptr, y),
                      ZDNN_OK);
            EXPECT_TRUE(isRounded(y.read(), dequantizes ? p.real(expected, p.y) : expected))
                << "kind " << kindA << " offset " << offsetB << " clips " << clips;
          }
      }
}

TEST(QuantizedMatMul, ComparesRealValues) {
  // A negative scale reverses the order of the stored values.
  for (float scaleB : {0.5, -0.5})
    for (uint32_t op = MATMUL_OP_GREATER; op <= MATMUL_OP_LESSER; ++op) {
      QuantizedProblem p({2, 2}, QUANTIZED_INT8, 1, 0);
      p.b.scale = scaleB;
      Tensor y = p.tensorY(), area(Shape{2, 1, 1, 130});
      ASSERT_EQ(zdnn_quantized_matmul_op(p.tensorA(), Tensor(p.qb, p.b), Tensor(p.qc, p.c),
                                         zdnn_matmul_ops{op}, -128, 127, false, false, false,
                                         area->buffer, y),
                ZDNN_OK);
      EXPECT_TRUE(isRounded(y.read(), compared(p.realProduct(), op, p.real(p.qc, p.c)))) << op;
    }
}

TEST(QuantizedMatMul, QuantizesItsInputAndRoundsItsScales) {
  Array x = randomArray({1, 1, 5, 301}, -9, 9), qb = randomIntegers({1, 1, 301, 70}, 127),
        bias = randomArray({1, 1, 1, 70});
  const double ra = nearest(1 / 0.07f), m = nearest(1 / 0.3f) / (ra * nearest(1 / 0.011f));
  Array qa =
      x.map([&](double value) { return std::clamp(std::round(value * ra + 3), -100.0, 110.0); });
  Array exact = plus(product(qa, qb).map([&](double sum) { return m * sum; }), bias);
  Tensor y(exact.map([](double) { return 0; }), {QUANTIZED_DLFLOAT16, 0.3f});
  ASSERT_EQ(zdnn_quantized_matmul_op(Tensor(x, {QUANTIZED_DLFLOAT16, 0.07f, 3}),
                                     Tensor(qb, {QUANTIZED_WEIGHTS_INT8, 0.011f}),
                                     Tensor(bias, {QUANTIZED_DLFLOAT16}), MATMUL_OP_ADDITION, -100,
                                     110, true, false, true, nullptr, y),
            ZDNN_OK);
  EXPECT_TRUE(isClose(y.read(), exact, 1e-6));
}

TEST(QuantizedMatMul, RefusesBadScales) {
  auto statusWith = [](auto damage) {
    QuantizedProblem p({1, 1}, QUANTIZED_DLFLOAT16, 0, 0);
    Tensor a = p.tensorA(), b(p.qb, p.b);
    damage(a, b);
    return zdnn_quantized_matmul_op(a, b, Tensor(p.qc, p.c), MATMUL_OP_ADDITION, -128, 127, false,
                                    false, false, nullptr, p.tensorY());
  };
  EXPECT_EQ(statusWith([](Tensor &a, Tensor &) { a->rec_scale = 0; }), ZDNN_INVALID_SCALE);
  EXPECT_EQ(statusWith([](Tensor &a, Tensor &) { a->offset = 1e10; }), ZDNN_INVALID_OFFSET);
  EXPECT_EQ(statusWith([](Tensor &, Tensor &b) { b->rec_scale = 1e10; }), ZDNN_FUNC_RC_F002);
}

} // namespace
