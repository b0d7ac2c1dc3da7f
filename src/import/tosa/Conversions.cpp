// The operators that change how numbers are represented: casts and rescaling.
#include "import/tosa/Node.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

namespace stickle::tosa_input {
namespace {

Expr castElement(Node &node, Scalars x) {
  Type type = node.resultElement();
  if (type.isInteger(1))
    return x[0] != 0;
  if (x[0].isFloat() && type.isInteger())
    return toInteger(x[0], type, node.op->hasAttr(kUnsignedOutputAttr));
  return node.op->hasAttr(kUnsignedInputAttr) ? x[0].toUnsigned(type) : x[0].to(type);
}

/// INEXACT_ROUND allows any result within a bound, which a single rounding meets.
bool roundsTwice(const Node &node) {
  return node.op->getAttrOfType<tosa::RoundingModeAttr>("rounding_mode").getValue() ==
         tosa::RoundingMode::DOUBLE_ROUND;
}

Expr scaleElement(Node &node, Scalars x) { return applyScale(x[0], x[1], x[2], roundsTwice(node)); }

Value rescale(Node &node) {
  Value input = node[0];
  Shape channels(nn::shapeOf(input).size(), 1);
  if (node.flag("per_channel") && !channels.empty())
    channels.back() = nn::shapeOf(input).back();
  Type from = getElementTypeOrSelf(input), type = node.resultElement();
  if (!from.isInteger() || !type.isInteger())
    node.refuse("it needs integers, but has {0} and {1}", from, type);
  Value inputZero = node.scalar(3), outputZero = node.scalar(4);
  bool toUnsigned = node.flag("output_unsigned");
  auto body = [&](Scalars x) {
    ImplicitLocOpBuilder &builder = x[0].builder();
    Type i32 = builder.getI32Type(), wide = x[0].bitWidth() > 32 ? builder.getI64Type() : i32;
    auto widen = [&](Value value, Type to, bool isUnsigned) {
      return isUnsigned ? Expr(builder, value).toUnsigned(to) : Expr(builder, value).to(to);
    };
    bool fromUnsigned = node.flag("input_unsigned");
    Expr centered = widen(x[0], wide, fromUnsigned) - widen(inputZero, wide, fromUnsigned);
    Expr scaled = applyScale(centered, x[1], x[2], roundsTwice(node) && node.flag("scale32"));
    return saturate(scaled.to(i32) + widen(outputZero, i32, toUnsigned), type, toUnsigned);
  };
  return node.map({input, checkedReshape(node.builder, node[1], channels),
                   checkedReshape(node.builder, node[2], channels)},
                  type, body);
}

} // namespace

Expr toInteger(const Expr &x, Type type, bool isUnsigned) {
  unsigned width = type.getIntOrFloatBitWidth();
  Expr whole = x.to(accumulatorFor(x.element())).apply<math::RoundEvenOp>();
  double beyond = std::ldexp(1, width - !isUnsigned);
  Expr raised = select(isNan(whole), 0, atLeast(whole, isUnsigned ? 0 : -beyond));
  return select(whole >= beyond, isUnsigned ? -1 : llvm::maxIntN(width),
                isUnsigned ? raised.toUnsigned(type) : raised.to(type));
}

const OperatorTable kConversionOperators = {
    {"apply_scale", Operator::Elementwise{3, scaleElement}},
    {"cast", Operator::Elementwise{1, castElement}, true},
    {"rescale", rescale, true},
};

} // namespace stickle::tosa_input
