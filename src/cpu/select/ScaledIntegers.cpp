// A contraction of floats as one of 16-bit integers:
//
//   x · w   →   (round(x / s) · round(w / t)) * t * s
//
// Each row of x has a step s, and each column of w a step t, which are chosen by Euclidean length:
// a rounded row is at most 2^15 - 1 long, and a rounded column 2^16 - 1. By Cauchy-Schwarz, no sum
// of their products then reaches 2^31, whatever the data and however deep the product.
//
// All of it is ordinary ops, so the weights' share is computed at compile time, and fusion puts the
// steps into the epilogue.
#include "cpu/select/Selection.h"

#include "ir/Expr.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>
#include <cmath>

namespace stickle::cpu {
namespace {

using nn::Expr;
using nn::Shape;

/// No element of a row can be larger than its length, so a row needs no other bound.
constexpr double kMaxRowLength = INT16_MAX, kMaxColumnLength = UINT16_MAX;
/// A column of no more elements has digits to spare as a row has, and finding its largest element
/// in each call would not pay.
constexpr int64_t kMaxShallowDepth = 256;
/// Adding this to a small number leaves the nearest integer in the lowest bits.
constexpr double kRoundingShift = 0x1.8p23;

/// A tensor, and the element of it that each iteration of some loops reads.
struct Indexed {
  Value tensor;
  AffineMap map;
};

using Body = function_ref<Expr(ArrayRef<Expr> elements)>;

/// Rounds one factor. Its *lines* are the rows or the columns, which run along the depth.
class FactorRounder {
public:
  FactorRounder(ImplicitLocOpBuilder &builder, const Contraction &product,
                const Contraction::Factor &factor)
      : builder(builder), product(product), factor(factor), shape(nn::shapeOf(factor.tensor)),
        whole{factor.tensor, builder.getMultiDimIdentityMap(shape.size())},
        storedAxes(llvm::to_vector(llvm::seq<unsigned>(shape.size()))) {
    SmallVector<unsigned> depth = nn::dropUnitLoops(product.depth, product.loopSizes);
    auto isDeep = [&](AffineExpr index) {
      return llvm::any_of(depth, [&](unsigned loop) { return index.isFunctionOfDim(loop); });
    };
    bool slides = llvm::any_of(factor.map.getResults(), [&](AffineExpr index) {
      return isDeep(index) && !isa<AffineDimExpr>(index);
    });
    for (auto [axis, index] : llvm::enumerate(factor.map.getResults())) {
      if (slides && !isa<AffineDimExpr>(index))
        windowAxes.push_back(axis);
      else if (!isDeep(index) && !(slides && shape[axis] == 1))
        lineAxes.push_back(axis);
    }
  }

  /// Has the integers and their steps stored so that a kernel's vectors run along them.
  void storeColumnsInnermost() {
    auto isColumn = [&](unsigned axis) {
      return factor.map.getResult(axis).isFunctionOfDim(product.column);
    };
    for (SmallVector<unsigned> *axes : {&storedAxes, &lineAxes})
      if (auto *column = llvm::find_if(*axes, isColumn); column != axes->end())
        std::rotate(column, column + 1, axes->end());
  }

  /// The integers, and the step of each line.
  std::pair<Indexed, Indexed> round(double maxLength) {
    // Rounding lengthens a line by half a step in each element at most, and f32 by less than one.
    double length = maxLength - 1 - std::sqrt(product.countOf(product.depth).estimate()) / 2;
    if (!windowAxes.empty())
      return roundImages(length);

    SmallVector<Indexed, 2> measures{sumSquares(lineAxes)};
    if (maxLength > INT16_MAX)
      measures.push_back(reduce(shape, whole, lineAxes, [](ArrayRef<Expr> x) {
        return x[1].apply<arith::MaximumFOp>(abs(x[0].to(x[1].element())));
      }));
    Value steps = stepsFor(measures, length);
    return {divideAndRound(steps), {steps, inLoops(lineAxes)}};
  }

  /// For quantized weights, gives their scales as multiples of the steps, in fixed point. A weight
  /// then rounds twice, by half a step each time.
  std::pair<Value, Indexed> roundScales(const NarrowFactor &weights, double maxLength) {
    double length = maxLength - 1 - std::sqrt(product.countOf(product.depth).estimate());
    double unit = 1 << weights.fields.fractionBits(bool(weights.zeroPoints));
    // A block of zeros may have any scale.
    AffineMap lines = whole.map.getSubMap(lineAxes);
    Indexed largest = compute({whole, {weights.scales, weights.blockOf}},
                              zeros(nn::evaluate(lines, shape), lines), [&](ArrayRef<Expr> x) {
                                Expr scale = abs(x[1].to(x[2].element())) * unit;
                                return x[2].apply<arith::MaximumFOp>(select(x[0] == 0, 0, scale));
                              });
    Value steps = stepsFor({sumSquares(lineAxes), largest}, length);
    Indexed rounded =
        compute({{weights.scales, whole.map}, {steps, lines}},
                {nn::empty(builder, nn::shapeOf(weights.scales), builder.getI16Type()), whole.map},
                [&](ArrayRef<Expr> x) { return toInteger(x[0].to(x[1].element()) / x[1] * unit); });
    return {rounded.tensor, {steps, inLoops(lineAxes)}};
  }

private:
  static Expr toInteger(const Expr &scaled) {
    return (scaled + kRoundingShift).bits().to(scaled.builder().getI16Type());
  }

  /// A convolution's rows are overlapping patches, so those of one image share the step of the
  /// longest. A patch that is not finite has no say in that, and gets NaN for its own step.
  std::pair<Indexed, Indexed> roundImages(double length) {
    auto pixelAxes = llvm::to_vector(llvm::concat<unsigned>(lineAxes, windowAxes));
    llvm::sort(pixelAxes);
    Indexed pixels{sumSquares(pixelAxes).tensor, inLoops(pixelAxes)};
    auto isDepth = [&](unsigned loop) { return llvm::is_contained(product.depth, loop); };
    SmallVector<unsigned> places = nn::loopsOf(pixels.map), taps = places;
    llvm::erase_if(places, isDepth);
    llvm::erase_if(taps, std::not_fn(isDepth));

    // As in a pooling, the window is there only to give its loops their sizes.
    Indexed window{nn::empty(builder, product.sizesOf(taps), builder.getF64Type()), along(taps)};
    Indexed patches = compute({pixels, window}, zeros(product.sizesOf(places), along(places)),
                              [](ArrayRef<Expr> x) { return x[2] + x[0]; });

    AffineMap image = inLoops(lineAxes);
    Indexed longest = compute(
        {patches}, zeros(nn::evaluate(image, product.loopSizes), image), [](ArrayRef<Expr> x) {
          return x[1].apply<arith::MaximumFOp>(select(x[0] < HUGE_VAL, x[0], 0));
        });
    Value steps = stepsFor({longest}, length);
    Indexed ownSteps{nn::empty(builder, product.sizesOf(places), builder.getF32Type()),
                     patches.map};
    return {divideAndRound(steps),
            compute({{steps, image}, patches}, ownSteps,
                    [](ArrayRef<Expr> x) { return select(x[1] < HUGE_VAL, x[0], double(NAN)); })};
  }

  /// In f64, where no square of an f32 overflows or vanishes.
  Indexed sumSquares(ArrayRef<unsigned> keptAxes) {
    return reduce(shape, whole, keptAxes, [](ArrayRef<Expr> x) {
      Expr wide = x[0].to(x[1].element());
      return x[1] + wide * wide;
    });
  }

  /// From the lines' squared lengths and, if those are given, their largest magnitudes. A line that
  /// is not finite gets a step that is not, and a line of zeros the least that can be inverted.
  Value stepsFor(ArrayRef<Indexed> measures, double length) {
    auto step = [&](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
      Expr needed = Expr(inner, x[0]).apply<math::SqrtOp>() * (1 / length);
      if (measures.size() > 1)
        needed = atLeast(needed, Expr(inner, x[1]) * (1.0 / INT16_MAX));
      return atLeast(needed, double(FLT_MIN)).to(inner.getF32Type());
    };
    return nn::map(builder, llvm::map_to_vector(measures, std::mem_fn(&Indexed::tensor)),
                   builder.getF32Type(), step);
  }

  Indexed divideAndRound(Value steps) {
    AffineMap stored = whole.map.getSubMap(storedAxes);
    Indexed rounded =
        compute({whole, {steps, whole.map.getSubMap(lineAxes)}},
                {nn::empty(builder, nn::evaluate(stored, shape), builder.getI16Type()), stored},
                [&](ArrayRef<Expr> x) { return toInteger(x[0].to(x[1].element()) * (1 / x[1])); });
    return {rounded.tensor, factor.map.getSubMap(storedAxes)};
  }

  Indexed reduce(ArrayRef<nn::Size> sizes, const Indexed &input, ArrayRef<unsigned> keptAxes,
                 Body body) {
    AffineMap kept = input.map.getSubMap(keptAxes);
    return compute({input}, zeros(nn::evaluate(kept, sizes), kept), body);
  }

  /// A generic over just those loops that the maps use. `body` gets the destination's element last.
  Indexed compute(ArrayRef<Indexed> inputs, const Indexed &destination, Body body) {
    auto maps = llvm::map_to_vector(inputs, std::mem_fn(&Indexed::map));
    maps.push_back(destination.map);
    auto build = [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
      return body(llvm::map_to_vector(elements, [&](Value each) { return Expr(inner, each); }));
    };
    return {nn::generic(builder, llvm::map_to_vector(inputs, std::mem_fn(&Indexed::tensor)),
                        destination.tensor, compressUnusedDims(maps), build),
            destination.map};
  }

  Indexed zeros(ArrayRef<nn::Size> sizes, AffineMap map) {
    return {nn::zeros(builder, sizes, builder.getF64Type()), map};
  }
  AffineMap along(ArrayRef<unsigned> loops) const {
    return AffineMap::getMultiDimMapWithTargets(product.loopSizes.size(), loops,
                                                builder.getContext());
  }
  /// The indices of some of the factor's axes, without the loops of depth that run only once.
  AffineMap inLoops(ArrayRef<unsigned> axes) const {
    DenseMap<AffineExpr, AffineExpr> fixed;
    for (unsigned loop : product.depth)
      if (product.loopSizes[loop] == 1)
        fixed[builder.getAffineDimExpr(loop)] = builder.getAffineConstantExpr(0);
    return factor.map.getSubMap(axes).replace(fixed, product.loopSizes.size(), 0);
  }

  ImplicitLocOpBuilder &builder;
  const Contraction &product;
  const Contraction::Factor &factor;
  Shape shape;
  /// The factor, by its own axes.
  Indexed whole;
  /// Its axes, in the order that the integers have them.
  SmallVector<unsigned> storedAxes;
  /// The axes that tell lines apart, and those that a window slides along. The rest are depth.
  SmallVector<unsigned> lineAxes, windowAxes;
};

Value rescale(ImplicitLocOpBuilder &builder, const Contraction &product, Value sums,
              const Indexed &rowSteps, const Indexed &columnSteps, bool hasWeights) {
  AffineMap each = builder.getMultiDimIdentityMap(product.resultMap.getNumResults());
  AffineMap loops = inverseAndBroadcastProjectedPermutation(product.resultMap);
  auto start = product.init.getDefiningOp<linalg::FillOp>();
  bool startsAtZero = start && matchPattern(start.value(), m_AnyZeroFloat());
  auto body = [&](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
    // Only the result may overflow, so the smaller step comes first. That of weights is moderate.
    Expr first(inner, x[1]), second(inner, x[2]);
    if (!hasWeights) {
      Expr isInOrder = first < second;
      std::tie(first, second) =
          std::pair(select(isInOrder, first, second), select(isInOrder, second, first));
    }
    Expr sum = Expr(inner, x[0]).to(inner.getF32Type()) * first * second;
    return startsAtZero ? sum : Expr(inner, x[3]) + sum;
  };
  return nn::generic(
      builder, {sums, columnSteps.tensor, rowSteps.tensor, product.init},
      nn::emptyLike(builder, product.init),
      {each, columnSteps.map.compose(loops), rowSteps.map.compose(loops), each, each}, body);
}

} // namespace

Value buildWithScaledIntegers(ImplicitLocOpBuilder &builder, const Contraction &product,
                              bool hasWeights) {
  auto [rows, rowSteps] = FactorRounder(builder, product, product.left).round(kMaxRowLength);
  FactorRounder right(builder, product, product.right);
  if (!hasWeights)
    right.storeColumnsInnermost();
  bool isShallow = !hasWeights && product.countOf(product.depth).estimate() <= kMaxShallowDepth;
  auto [columns, columnSteps] = right.round(isShallow ? kMaxRowLength : kMaxColumnLength);

  Shape shape = nn::shapeOf(product.init);
  Value sums = nn::generic(
      builder, {rows.tensor, columns.tensor}, nn::zeros(builder, shape, builder.getI32Type()),
      {rows.map, columns.map, product.resultMap},
      [](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
        Expr sum(inner, x[2]);
        return sum + Expr(inner, x[0]).to(sum.element()) * Expr(inner, x[1]).to(sum.element());
      });
  return rescale(builder, product, sums, rowSteps, columnSteps, hasWeights);
}

Value buildWithScaledIntegers(ImplicitLocOpBuilder &builder, const Contraction &product,
                              NarrowFactor weights, const Target &target) {
  auto [rows, rowSteps] = FactorRounder(builder, product, product.left).round(kMaxRowLength);
  auto [scales, columnSteps] =
      FactorRounder(builder, product, product.right).roundScales(weights, kMaxColumnLength);
  weights.scales = scales;
  Contraction integers = product;
  integers.left = {rows.tensor, rows.map};
  integers.init = nn::zeros(builder, nn::shapeOf(product.init), builder.getI32Type());
  Value sums = buildNarrowGemm(builder, integers, weights, target, {builder.getLoc()});
  return rescale(builder, product, sums, rowSteps, columnSteps, /*hasWeights=*/true);
}

} // namespace stickle::cpu
