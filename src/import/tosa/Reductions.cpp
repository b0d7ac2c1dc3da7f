// The operators that combine whole axes: reductions, argmax and Fourier transforms.
#include "import/tosa/Node.h"

#include "import/NumberType.h"
#include "ir/RuntimeCall.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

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

/// Transforms axis 2 of [N, H, W, parts], and gives complex numbers with the axes H and W
/// exchanged.
Value transformRows(Node &node, Value signal, runtime::Fourier kind) {
  Shape shape = nn::shapeOf(signal);
  Size frequencies = kind == runtime::Fourier::ForwardToHalf ? shape[2].floorDiv(2) + 1 : shape[2];
  Value result =
      nn::empty(node.builder, {shape[0], shape[1], frequencies, 2}, getElementTypeOrSelf(signal));
  STICKLE_RUNTIME(stickleComputeFourier)
      .call(node.builder, /*alignment=*/1,
            {numberTypeOf(signal), kind, shape[0] * shape[1], shape[2], shape[3], /*divisor=*/1,
             nn::Input<void>{signal}, nn::Output<void>{result}});
  return nn::transpose(node.builder, result, {0, 2, 1, 3});
}

template <bool isReal> SmallVector<Value> fourierTransform(Node &node) {
  using enum runtime::Fourier;
  ImplicitLocOpBuilder &builder = node.builder;
  if (!node.resultElement().isFloat())
    node.refuse("it needs floats, but has {0}", node.resultElement());
  Shape shape = nn::shapeOf(node.tensor(0, 3)), onePart = shape;
  onePart.push_back(1);
  if (isReal)
    require(builder, isAtMost(builder, 1, shape[2]), "the width cannot be 0");
  SmallVector<Value> parts;
  for (unsigned position : llvm::seq(isReal ? 1 : 2)) {
    Value part = requireShape(builder, node.tensor(position, 3), shape, "the imaginary part");
    parts.push_back(
        nn::reshape(builder, node.convert(part, accumulatorFor(node.resultElement())), onePart));
  }
  runtime::Fourier kind = !isReal && node.flag("inverse") ? Inverse : Forward;
  Value rows = isReal ? transformRows(node, parts[0], ForwardToHalf)
                      : transformRows(node, nn::concat(builder, parts, 3), kind);
  Value both = transformRows(node, rows, kind);
  shape[2] = onePart[2] = nn::sizeOf(both, 2);
  auto partOf = [&](int64_t part) {
    Value numbers = nn::reshape(builder, nn::slice(builder, both, {0, 0, 0, part}, onePart), shape);
    return node.convert(numbers, node.resultElement());
  };
  return {partOf(0), partOf(1)};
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
