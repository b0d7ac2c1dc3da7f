// The operators that compute each element from the corresponding ones of their operands.
#include "import/tosa/Node.h"

#include "dialect/nn/Ops.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace stickle::tosa_input {
namespace {

using Elementwise = Operator::Elementwise;

Expr floating(Node &node, const Expr &x) {
  if (!x.isFloat())
    node.refuse("it needs floats, but has {0}", x.element());
  return x;
}

Expr integral(Node &node, const Expr &x) {
  if (x.isFloat())
    node.refuse("it needs integers, but has {0}", x.element());
  return x;
}

template <typename Op> Expr ofFloat(Node &node, Scalars x) {
  return floating(node, x[0]).apply<Op>();
}
template <typename Op> Expr ofIntegers(Node &node, Scalars x) {
  return integral(node, x[0]).apply<Op>(x[1]);
}
template <Expr (*function)(const Expr &, const Expr &)> Expr binary(Node &, Scalars x) {
  return function(x[0], x[1]);
}
template <bool isMaximum> Expr extremeOfTwo(Node &node, Scalars x) {
  return extreme(node, x[0], x[1], isMaximum);
}

Expr absolute(Node &, Scalars x) { return abs(x[0]); }
Expr choose(Node &, Scalars x) { return select(x[0], x[1], x[2]); }
Expr invert(Node &node, Scalars x) { return ~integral(node, x[0]); }
Expr power(Node &node, Scalars x) { return floating(node, x[0]).apply<math::PowFOp>(x[1]); }
Expr reciprocal(Node &node, Scalars x) { return 1 / floating(node, x[0]); }

Expr countLeadingZeros(Node &node, Scalars x) {
  return integral(node, x[0]).apply<math::CountLeadingZerosOp>();
}

Expr clampBetween(Node &node, Scalars x) {
  auto bound = [&](StringRef name) -> Expr {
    if (auto real = node.op->getAttrOfType<FloatAttr>(name))
      return real.getValueAsDouble();
    return node.op->getAttrOfType<IntegerAttr>(name).getValue().getSExtValue();
  };
  Expr raised = extreme(node, x[0], bound("min_val"), /*isMaximum=*/true);
  return extreme(node, raised, bound("max_val"), /*isMaximum=*/false);
}

Expr divide(Node &, Scalars x) {
  Expr overflows = (x[0] == llvm::minIntN(x[0].bitWidth())) & (x[1] == -1);
  cf::AssertOp::create(x[0].builder(), (x[1] != 0) & ~overflows,
                       "a divisor is zero, or a quotient overflows");
  return x[0] / x[1];
}

Expr multiply(Node &node, Scalars x) {
  Value shift = node.scalar(2);
  if (x[0].isFloat() || matchPattern(shift, m_Zero()))
    return x[0].to(node.resultElement()) * x[1].to(node.resultElement());
  return applyScale(x[0], x[1], Expr(x[0].builder(), shift));
}

Expr negate(Node &node, Scalars x) {
  if (x[0].isFloat())
    return -x[0];
  ImplicitLocOpBuilder &builder = x[0].builder();
  Type wide = x[0].bitWidth() < 32 ? builder.getI32Type() : builder.getI64Type();
  Expr zeros = Expr(builder, node.scalar(1)).to(wide) + Expr(builder, node.scalar(2)).to(wide);
  return saturate(zeros - x[0].to(wide), x[0].element());
}

Expr shiftRight(Node &node, Scalars x) {
  Expr shifted = integral(node, x[0]) >> x[1];
  if (!node.flag("round"))
    return shifted;
  return select(x[1] > 0, shifted + ((x[0] >> atLeast(x[1] - 1, 0)) & 1), shifted);
}

/// Bytes pick an entry; 16-bit inputs interpolate between two of 513, in steps of 1/128.
Expr lookUp(Node &node, Scalars x) {
  unsigned width = integral(node, x[0]).bitWidth();
  if (width != 8 && width != 16)
    node.refuse("it needs i8 or i16, but has {0}", x[0].element());
  Value table = requireShape(node.builder, node[1], {width == 8 ? 256 : 513}, "the table");
  ImplicitLocOpBuilder &builder = x[0].builder();
  Type i32 = builder.getI32Type();
  auto entry = [&](const Expr &position) {
    return elementAt(builder, table, Size::symbol(position.to(builder.getIndexType())));
  };
  Expr position = x[0].to(i32) + (1 << (width - 1));
  if (width == 8)
    return entry(position);
  Expr base = entry(position >> 7).to(i32), next = entry((position >> 7) + 1).to(i32);
  return (base << 7) + (next - base) * (position & 127);
}

} // namespace

const OperatorTable kElementwiseOperators = {
    {"abs", Elementwise{1, absolute}},
    {"add", Elementwise{2, binary<(nn::operator+)>}},
    {"arithmetic_right_shift", Elementwise{2, shiftRight}},
    {"bitwise_and", Elementwise{2, ofIntegers<arith::AndIOp>}, true},
    {"bitwise_not", Elementwise{1, invert}, true},
    {"bitwise_or", Elementwise{2, ofIntegers<arith::OrIOp>}, true},
    {"bitwise_xor", Elementwise{2, ofIntegers<arith::XOrIOp>}, true},
    {"ceil", Elementwise{1, ofFloat<math::CeilOp>}},
    {"clamp", Elementwise{1, clampBetween}},
    {"clz", Elementwise{1, countLeadingZeros}},
    {"cos", Elementwise{1, ofFloat<math::CosOp>}},
    {"equal", Elementwise{2, binary<(nn::operator==)>}, true},
    {"erf", Elementwise{1, ofFloat<math::ErfOp>}},
    {"exp", Elementwise{1, ofFloat<math::ExpOp>}},
    {"floor", Elementwise{1, ofFloat<math::FloorOp>}},
    {"greater", Elementwise{2, binary<(nn::operator>)>}},
    {"greater_equal", Elementwise{2, binary<(nn::operator>=)>}},
    {"intdiv", Elementwise{2, divide}},
    {"log", Elementwise{1, ofFloat<math::LogOp>}},
    {"logical_and", Elementwise{2, ofIntegers<arith::AndIOp>}},
    {"logical_left_shift", Elementwise{2, ofIntegers<arith::ShLIOp>}, true},
    {"logical_not", Elementwise{1, invert}},
    {"logical_or", Elementwise{2, ofIntegers<arith::OrIOp>}},
    {"logical_right_shift", Elementwise{2, ofIntegers<arith::ShRUIOp>}, true},
    {"logical_xor", Elementwise{2, ofIntegers<arith::XOrIOp>}},
    {"maximum", Elementwise{2, extremeOfTwo<true>}},
    {"minimum", Elementwise{2, extremeOfTwo<false>}},
    {"mul", Elementwise{2, multiply}},
    {"negate", Elementwise{1, negate}},
    {"pow", Elementwise{2, power}},
    {"reciprocal", Elementwise{1, reciprocal}},
    {"rsqrt", Elementwise{1, ofFloat<math::RsqrtOp>}},
    {"select", Elementwise{3, choose}, true},
    {"sigmoid", Elementwise{1, ofFloat<nn::SigmoidOp>}},
    {"sin", Elementwise{1, ofFloat<math::SinOp>}},
    {"sub", Elementwise{2, binary<(nn::operator-)>}},
    {"table", Elementwise{1, lookUp}},
    {"tanh", Elementwise{1, ofFloat<math::TanhOp>}},
};

} // namespace stickle::tosa_input
