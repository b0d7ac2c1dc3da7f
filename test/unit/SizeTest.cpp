// nn::Size against plain integer arithmetic, on random expressions and at the extremes.
#include "size/Size.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

#include <gtest/gtest.h>
#include <random>

namespace stickle::nn {
namespace {

constexpr int64_t kLargest = INT64_MAX, kSmallest = INT64_MIN;
/// The first variables are symbols of either sign, and the others a tensor's dimensions.
constexpr unsigned kSymbols = 2, kVariables = 4;
constexpr int kExpressions = 1500, kPoints = 12;

using Point = std::array<int64_t, kVariables>;

/// Rounds down. As in Size, a divisor that is not positive counts as 1.
int64_t divideDown(int64_t dividend, int64_t divisor) {
  divisor = std::max<int64_t>(divisor, 1);
  return dividend / divisor - (dividend % divisor < 0);
}

int64_t remainderOf(int64_t dividend, int64_t divisor) {
  return dividend % divisor + (dividend % divisor < 0 ? divisor : 0);
}

int64_t divideUp(int64_t dividend, int64_t divisor) {
  return dividend / divisor + (dividend % divisor > 0);
}

/// A Size, beside the same formula's value at each of the test's points. A value is missing where
/// Size promises nothing: after a divisor that is not positive, a broadcast of sizes that do not
/// broadcast, or a number larger than any size.
struct Sample {
  Size size;
  std::string text;
  std::array<std::optional<int64_t>, kPoints> values;
};

class SizeTest : public testing::Test {
protected:
  SizeTest() : builder(UnknownLoc::get(&context), &context) {
    context.loadDialect<arith::ArithDialect, tensor::TensorDialect>();
    for (unsigned symbol = 0; symbol < kSymbols; ++symbol)
      variables.push_back(
          Size::symbol(block.addArgument(builder.getIndexType(), builder.getLoc())));
    SmallVector<int64_t> shape(kVariables - kSymbols, ShapedType::kDynamic);
    variables.append(shapeOf(
        block.addArgument(RankedTensorType::get(shape, builder.getF32Type()), builder.getLoc())));
    builder.setInsertionPointToEnd(&block);
    for (Point &point : points)
      for (auto [variable, number] : llvm::enumerate(point))
        number = draw(0, 5) ? draw(variable < kSymbols ? -9 : 0, 9)
                            : draw(variable < kSymbols ? -100'000 : 0, 100'000);
  }

  int64_t draw(int64_t low, int64_t high) { return low + int64_t(random() % (high - low + 1)); }

  Sample drawLeaf() {
    Sample leaf;
    if (draw(0, 2)) {
      int64_t variable = draw(0, kVariables - 1);
      leaf = {variables[variable], std::string(1, "xymn"[variable])};
      for (auto [value, point] : llvm::zip(leaf.values, points))
        value = point[variable];
      return leaf;
    }
    int64_t number = draw(0, 9) ? draw(-4, 8) : draw(-1, 1) * (int64_t{1} << draw(4, 40)) + 1;
    leaf = {number, std::to_string(number)};
    leaf.values.fill(number);
    return leaf;
  }

  Sample drawExpression(int depth) {
    using Result = std::optional<__int128>;
    using I = int64_t;
    using S = const Size &;
    static constexpr struct {
      const char *name;
      Size (*ofSizes)(S, S);
      Result (*ofNumbers)(I, I);
    } kOperators[] = {
        {"add", [](S a, S b) { return a + b; }, [](I a, I b) -> Result { return a + b; }},
        {"sub", [](S a, S b) { return a - b; }, [](I a, I b) -> Result { return a - b; }},
        {"mul", [](S a, S b) { return a * b; }, [](I a, I b) -> Result { return __int128(a) * b; }},
        {"min", Size::min, [](I a, I b) -> Result { return std::min(a, b); }},
        {"max", Size::max, [](I a, I b) -> Result { return std::max(a, b); }},
        {"floorDiv", [](S a, S b) { return a.floorDiv(b); },
         [](I a, I b) { return b > 0 ? Result(divideDown(a, b)) : std::nullopt; }},
        {"ceilDiv", [](S a, S b) { return a.ceilDiv(b); },
         [](I a, I b) { return b > 0 ? Result(divideUp(a, b)) : std::nullopt; }},
        {"mod", [](S a, S b) { return a.mod(b); },
         [](I a, I b) { return b > 0 ? Result(remainderOf(a, b)) : std::nullopt; }},
        {"broadcast", Size::broadcast,
         [](I a, I b) {
           bool fit = a >= 0 && b >= 0 && (a == b || a == 1 || b == 1);
           return fit ? Result(a == 1 ? b : a) : std::nullopt;
         }},
    };
    if (depth == 0 || draw(0, 5) == 0)
      return drawLeaf();
    // Sums and products are most of what real sizes hold.
    const auto &op = kOperators[draw(0, draw(0, 2) ? std::size(kOperators) - 1 : 2)];
    Sample lhs = drawExpression(depth - 1), rhs = drawExpression(draw(0, depth - 1));
    Sample result{op.ofSizes(lhs.size, rhs.size),
                  op.name + ("(" + lhs.text + ", " + rhs.text + ")")};
    constexpr int64_t kBeyondSizes = int64_t{1} << 48;
    for (auto [value, a, b] : llvm::zip(result.values, lhs.values, rhs.values))
      if (Result exact = a && b ? op.ofNumbers(*a, *b) : std::nullopt;
          exact && -kBeyondSizes < *exact && *exact < kBeyondSizes)
        value = int64_t(*exact);
    return result;
  }

  /// Runs the IR that Size::build wrote.
  int64_t interpret(Value value, const Point &point) {
    if (auto symbol = dyn_cast<BlockArgument>(value))
      return point[symbol.getArgNumber()];
    Operation *op = value.getDefiningOp();
    auto operand = [&](unsigned position) { return interpret(op->getOperand(position), point); };
    return TypeSwitch<Operation *, int64_t>(op)
        .Case([&](arith::ConstantIndexOp constant) { return constant.value(); })
        .Case([&](tensor::DimOp) { return point[kSymbols + operand(1)]; })
        .Case([&](arith::AddIOp) { return uint64_t(operand(0)) + uint64_t(operand(1)); })
        .Case([&](arith::MulIOp) { return uint64_t(operand(0)) * uint64_t(operand(1)); })
        .Case([&](arith::MinSIOp) { return std::min(operand(0), operand(1)); })
        .Case([&](arith::MaxSIOp) { return std::max(operand(0), operand(1)); })
        .Case([&](arith::CmpIOp) { return operand(0) == operand(1); })
        .Case([&](arith::SelectOp) { return operand(operand(0) ? 1 : 2); })
        .Case([&](arith::FloorDivSIOp) {
          int64_t divisor = operand(1);
          EXPECT_GT(divisor, 0) << "this division could trap";
          return divideDown(operand(0), divisor);
        })
        .Default([](Operation *other) {
          ADD_FAILURE() << "unexpected " << other->getName().getStringRef().str();
          return 0;
        });
  }

  int64_t valueAt(const Size &size, const Point &point) {
    return interpret(size.build(builder), point);
  }

  /// Calls `check(sample, point, value)` wherever a random expression has a value.
  void forRandomValues(function_ref<void(const Sample &, const Point &, int64_t)> check) {
    for (int round = 0; round < kExpressions && !HasFailure(); ++round) {
      Sample sample = drawExpression(4);
      for (auto [point, value] : llvm::zip(points, sample.values)) {
        SCOPED_TRACE(sample.text + " at x, y, m, n = " + testing::PrintToString(point));
        if (value)
          check(sample, point, *value);
      }
      block.clear();
    }
  }

  /// Sizes of which `point` gives the dynamic ones small positive values.
  Shape drawShape(size_t rank) {
    Shape shape;
    while (shape.size() < rank)
      shape.push_back(draw(0, 2) ? Size(draw(1, 4)) : variables[draw(kSymbols, kVariables - 1)]);
    return shape;
  }

  SmallVector<int64_t> valuesAt(ArrayRef<Size> sizes, const Point &point) {
    return llvm::map_to_vector(sizes, [&](const Size &size) { return valueAt(size, point); });
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  Block block;
  ImplicitLocOpBuilder builder;
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must repeat.
  std::mt19937_64 random{1};
  Shape variables;
  std::array<Point, kPoints> points;
};

TEST_F(SizeTest, BuiltCodeComputesTheFormula) {
  forRandomValues([&](const Sample &sample, const Point &point, int64_t value) {
    EXPECT_EQ(valueAt(sample.size, point), value);
    EXPECT_EQ(sample.size.constant().value_or(value), value);
  });
}

TEST_F(SizeTest, BuiltCodeNeverDividesByLessThanOne) {
  for (int round = 0; round < kExpressions; ++round) {
    Value built = drawExpression(3).size.build(builder);
    for (const Point &point : {Point{}, Point{-1, kSmallest, 0, 1}, points[round % kPoints]})
      interpret(built, point);
  }
  EXPECT_EQ(valueAt(variables[0].floorDiv(variables[1]), {7, 0}), 7);
  EXPECT_EQ(valueAt(variables[0].floorDiv(variables[1]), {kSmallest, -1}), kSmallest);
}

TEST_F(SizeTest, ReadingBuiltCodeKeepsItsValue) {
  forRandomValues([&](const Sample &sample, const Point &point, int64_t value) {
    EXPECT_EQ(valueAt(Size::of(sample.size.build(builder)), point), value);
  });
}

TEST_F(SizeTest, ReadingBuiltCodeGivesAnEqualSize) {
  const Size &x = variables[0], &m = variables[2], &n = variables[3];
  for (const Size &size : {Size(0), m * n * 384 - x, (m + 3).floorDiv(2) * n, x.mod(n),
                           m.roundUp(16), Size::min(m, 5), Size::max(x, n), Size::broadcast(m, n)})
    EXPECT_TRUE(Size::of(size.build(builder)) == size);
}

TEST_F(SizeTest, SubstitutingNumbersKeepsTheValue) {
  forRandomValues([&](const Sample &sample, const Point &point, int64_t value) {
    Size known = sample.size.substitute([&](Value symbol) { return interpret(symbol, point); });
    EXPECT_FALSE(known.dependsOn(block.getArgument(0)) || known.dependsOn(block.getArgument(1)));
    EXPECT_EQ(valueAt(known, point), value);
  });
}

TEST_F(SizeTest, SubstitutingExpressionsComposes) {
  forRandomValues([&](const Sample &sample, const Point &point, int64_t value) {
    // x becomes x + 3n, and y becomes y - m.
    Size moved = sample.size.substitute([&](Value symbol) {
      return symbol == block.getArgument(0) ? variables[0] + variables[3] * 3
                                            : variables[1] - variables[2];
    });
    auto [x, y, m, n] = point;
    EXPECT_EQ(valueAt(moved, {x - 3 * n, y + m, m, n}), value);
  });
}

TEST_F(SizeTest, KnownSignsHold) {
  int known = 0;
  forRandomValues([&](const Sample &sample, const Point &, int64_t value) {
    known += sample.size.isKnownNonNegative() && !sample.size.constant();
    EXPECT_TRUE(value >= 0 || !sample.size.isKnownNonNegative());
  });
  EXPECT_GT(known, kExpressions);
}

TEST_F(SizeTest, EqualSizesHaveEqualValues) {
  std::vector<Sample> samples;
  int equalPairs = 0;
  while (samples.size() < kExpressions / 2) {
    Sample sample = drawExpression(2);
    for (const Sample &other : samples) {
      if (other.size != sample.size || other.text == sample.text)
        continue;
      equalPairs += !sample.size.constant();
      for (auto [a, b] : llvm::zip(sample.values, other.values))
        ASSERT_TRUE(!a || !b || a == b) << sample.text << " and " << other.text;
    }
    samples.push_back(sample);
  }
  EXPECT_GT(equalPairs, 100);
}

TEST_F(SizeTest, RearrangedPolynomialsAreEqual) {
  const Size &x = variables[0], &m = variables[2], &n = variables[3];
  EXPECT_TRUE(m * n * 384 == Size(384) * n * m);
  EXPECT_TRUE((m + 1) * (m - 1) == m * m - 1);
  EXPECT_TRUE((m * n * 12).floorDiv(n * 4) == m * 3);
  EXPECT_TRUE((x * 4 + 6).floorDiv(8) == (x * 2 + 3).floorDiv(4));
  EXPECT_TRUE((x * 8 + 3).mod(4) == 3);
  EXPECT_TRUE(Size::min(m, n) == Size::min(n, m));
  EXPECT_FALSE(m.floorDiv(n) == n.floorDiv(m));
}

TEST_F(SizeTest, AStrideIsTheChangePerUnit) {
  int varying = 0;
  forRandomValues([&](const Sample &sample, const Point &point, int64_t value) {
    std::optional<Size> stride = sample.size.strideAlong(block.getArgument(0));
    if (!stride)
      return;
    varying += *stride != 0;
    Point further = point;
    further[0] += 5;
    EXPECT_EQ(valueAt(sample.size, further), value + 5 * valueAt(*stride, point));
  });
  EXPECT_GT(varying, kExpressions / 2);
  EXPECT_FALSE((variables[0] * variables[0]).strideAlong(block.getArgument(0)));
}

TEST_F(SizeTest, ExtremeConstantsAreExact) {
  const int64_t extremes[] = {
      kSmallest, kSmallest + 1,    -(int64_t{1} << 60), -7,      -1, 0, 1, 2,
      7,         int64_t{1} << 60, kLargest - 1,        kLargest};
  for (int64_t a : extremes) {
    for (int64_t b : extremes) {
      SCOPED_TRACE(testing::Message() << a << " and " << b);
      EXPECT_EQ((Size(a) + b).constant(), int64_t(uint64_t(a) + uint64_t(b)));
      EXPECT_EQ((Size(a) - b).constant(), int64_t(uint64_t(a) - uint64_t(b)));
      EXPECT_EQ((Size(a) * b).constant(), int64_t(uint64_t(a) * uint64_t(b)));
      EXPECT_EQ(Size::min(a, b).constant(), std::min(a, b));
      EXPECT_EQ(Size::max(a, b).constant(), std::max(a, b));
      EXPECT_EQ(Size(a).floorDiv(b).constant(), divideDown(a, b));
      EXPECT_EQ(Size(a).ceilDiv(b).constant(), divideUp(a, std::max<int64_t>(b, 1)));
      if (b > 0)
        EXPECT_EQ(Size(a).mod(b).constant(), remainderOf(a, b));
    }
  }
}

// Exporters write these numbers to mean "to the end" in a slice.
TEST_F(SizeTest, ExtremeBoundsAndDivisorsOfASymbol) {
  for (int64_t huge : {int64_t{1} << 59, int64_t{1} << 60, kLargest - 1, kLargest}) {
    for (int64_t x : {-1'000'000, -4, -3, -1, 0, 1, 1'000'000}) {
      SCOPED_TRACE(testing::Message() << x << " and " << huge);
      Size shifted = variables[0] + 3;
      EXPECT_EQ(valueAt(Size::min(shifted, huge), {x}), x + 3);
      EXPECT_EQ(valueAt(Size::max(shifted, huge), {x}), huge);
      EXPECT_EQ(valueAt(Size::min(shifted, -huge - 1), {x}), -huge - 1);
      EXPECT_EQ(valueAt(Size::max(shifted, -huge - 1), {x}), x + 3);
      EXPECT_EQ(valueAt((variables[0] - 3).floorDiv(huge), {x}), divideDown(x - 3, huge));
      EXPECT_EQ(valueAt(shifted.ceilDiv(huge), {x}), divideUp(x + 3, huge));
      EXPECT_EQ(valueAt(shifted.mod(huge), {x}), remainderOf(x + 3, huge));
    }
  }
}

TEST_F(SizeTest, AProductOfManySumsStaysSmallAndRight) {
  Size size = 1;
  uint64_t expected = 1;
  const Point point{-3, 5, 2, 7};
  for (int64_t factor = 0; factor < 40; ++factor) {
    size *= variables[factor % kVariables] + variables[(factor + 1) % kVariables] * factor + 1;
    expected *= point[factor % kVariables] + point[(factor + 1) % kVariables] * factor + 1;
  }
  EXPECT_EQ(valueAt(size, point), int64_t(expected));
  EXPECT_LT(block.getOperations().size(), 20'000);
}

/// The indices of the element at a row-major position.
SmallVector<int64_t> indicesAt(int64_t position, ArrayRef<int64_t> shape) {
  SmallVector<int64_t> indices(shape.size());
  for (auto [index, size] : llvm::reverse(llvm::zip(indices, shape))) {
    index = position % size;
    position /= size;
  }
  return indices;
}

TEST_F(SizeTest, IndicesFollowTheRowMajorOrder) {
  for (int round = 0; round < kExpressions && !HasFailure(); ++round) {
    // Two groupings of the same factors, in the same order or not, hold equally many elements.
    Shape factors = drawShape(draw(0, 5));
    auto regroup = [&] {
      if (draw(0, 2) == 0)
        std::ranges::shuffle(factors, random);
      Shape shape(draw(0, 1), 1);
      for (const Size &factor : factors)
        shape.empty() || draw(0, 1) ? shape.push_back(factor) : void(shape.back() *= factor);
      return shape;
    };
    Shape from = regroup(), to = regroup();
    Point point{0, 0, draw(1, 5), draw(1, 5)};
    point[0] = draw(0, valueAt(product(from), point) - 1);

    Shape indices = delinearize(variables[0], from);
    SmallVector<int64_t> expected = indicesAt(point[0], valuesAt(from, point));
    EXPECT_EQ(valuesAt(indices, point), expected);
    EXPECT_EQ(valueAt(linearize(indices, from), point), point[0]);
    for (const Shape &given : {indices, Shape(ArrayRef(expected))})
      EXPECT_EQ(valuesAt(reshapeIndices(given, from, to), point),
                indicesAt(point[0], valuesAt(to, point)));
    block.clear();
  }
}

TEST_F(SizeTest, AReshapeLeavesUntouchedAxesAlone) {
  const Size &x = variables[0], &y = variables[1], &m = variables[2], &n = variables[3];
  Shape indices = reshapeIndices({x, y, 1}, {m, n, 4}, {m, n * 4});
  EXPECT_TRUE(indices == Shape({x, y * 4 + 1}));
}

} // namespace
} // namespace stickle::nn
