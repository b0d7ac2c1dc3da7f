// The operators that combine whole axes: reductions, argmax and Fourier transforms.
#include "import/tosa/Node.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace stickle::tosa_input {
namespace {

Value keepingAxis(Node &node, Value reduced) {
  Shape shape = nn::shapeOf(node[0]);
  shape[node.axis()] = 1;
  return nn::reshape(node.builder, reduced, shape);
}

template <Expr (*combine)(const Expr &, const Expr &), int identity> Value accumulate(Node &node) {
  Type wide = accumulatorFor(node.resultElement());
  Expr zero(node.builder, arith::ConstantOp::create(node.builder, node.builder.getZeroAttr(wide)));
  Value total = node.reduce(node[0], node.axis(), zero.like(identity),
                            [&](Scalars x) { return combine(x[1], x[0].to(wide)); });
  return keepingAxis(node, node.convert(total, node.resultElement()));
}

template <bool isMaximum> Value reduceToExtreme(Node &node) {
  Value start = identityOfExtreme(node, getElementTypeOrSelf(node[0]), isMaximum);
  auto combine = [&](Scalars x) { return extreme(node, x[1], x[0], isMaximum); };
  return keepingAxis(node, node.reduce(node[0], node.axis(), start, combine));
}

/// The maximum, and then the least index that has it: two reductions that vectorize.
Value argmax(Node &node) {
  Type type = node.resultElement();
  if (!type.isInteger())
    node.refuse("its result must hold integers");
  Value maxima = reduceToExtreme</*isMaximum=*/true>(node);
  Value none = identityOfExtreme(node, type, /*isMaximum=*/false);
  Value candidates = node.map({node[0], maxima}, type, [&](Scalars x) {
    ImplicitLocOpBuilder &builder = x[0].builder();
    Expr wins = x[0].isFloat() ? (x[0] == x[1]) | (isNan(x[0]) & isNan(x[1])) : x[0] == x[1];
    Expr index(builder, linalg::IndexOp::create(builder, node.axis()));
    return select(wins, index.to(type), Expr(builder, none));
  });
  return node.reduce(candidates, node.axis(), none, [](Scalars x) { return atMost(x[1], x[0]); });
}

struct Complex {
  /// The imaginary part is null if it is zero.
  Value real, imaginary;
};

/// The first `frequencies` columns of the Fourier matrix of `size`.
Complex fourierMatrix(Node &node, const Size &size, const Size &frequencies, bool isInverse) {
  // Cosines only, of angles reduced as integers, so that those of right angles are exactly 0.
  auto wave = [&](int64_t quarterTurns) {
    auto element = [&](ImplicitLocOpBuilder &inner, ArrayRef<Size> at) {
      Type f64 = inner.getF64Type();
      Expr quarter(inner, size.build(inner));
      Expr phase(inner, (at[0] * at[1] * 4 + size * quarterTurns).mod(size * 4).build(inner));
      Expr angle = phase.to(f64) * (std::numbers::pi / 2) / quarter.to(f64);
      return select((phase == quarter) | (phase == quarter * 3), 0, angle.apply<math::CosOp>());
    };
    return node.generate({size, frequencies}, node.resultElement(), element);
  };
  return {wave(0), wave(isInverse ? 3 : 1)};
}

Complex multiply(Node &node, const Complex &x, const Complex &matrix, ArrayRef<AffineMap> maps,
                 ArrayRef<Size> shape) {
  Type element = node.resultElement();
  auto product = [&](Value a, Value b) { return node.contract(a, b, maps, shape, element); };
  Complex result{product(x.real, matrix.real), product(x.real, matrix.imaginary)};
  if (!x.imaginary)
    return result;
  return {node.map({result.real, product(x.imaginary, matrix.imaginary)}, element,
                   [](Scalars terms) { return terms[0] - terms[1]; }),
          node.map({result.imaginary, product(x.imaginary, matrix.real)}, element,
                   [](Scalars terms) { return terms[0] + terms[1]; })};
}

/// A matrix product along each axis, which the contraction tile makes fast at TOSA's sizes.
template <bool isReal> SmallVector<Value> fourierTransform(Node &node) {
  if (!node.resultElement().isFloat())
    node.refuse("it needs floats, but has {0}", node.resultElement());
  Complex x{node.tensor(0, 3), isReal ? Value() : node.tensor(1, 3)};
  bool isInverse = !isReal && node.flag("inverse");
  Shape shape = nn::shapeOf(x.real);
  Size width = shape[2];
  if (isReal)
    shape[2] = width.floorDiv(2) + 1;
  x = multiply(node, x, fourierMatrix(node, width, shape[2], isInverse),
               node.einsum({"nhx", "xw", "nhw"}), shape);
  x = multiply(node, x, fourierMatrix(node, shape[1], shape[1], isInverse),
               node.einsum({"nyw", "yh", "nhw"}), shape);
  return {x.real, x.imaginary};
}

} // namespace

const OperatorTable kReductionOperators = {
    {"argmax", argmax},
    {"fft2d", fourierTransform<false>},
    {"reduce_all", accumulate<(nn::operator&), 1>},
    {"reduce_any", accumulate<(nn::operator|), 0>},
    {"reduce_max", reduceToExtreme<true>},
    {"reduce_min", reduceToExtreme<false>},
    {"reduce_product", accumulate<(nn::operator*), 1>},
    {"reduce_sum", accumulate<(nn::operator+), 0>},
    {"rfft2d", fourierTransform<true>},
};

} // namespace stickle::tosa_input
