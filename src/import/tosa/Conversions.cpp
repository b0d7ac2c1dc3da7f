// The operators that change how numbers are represented: casts, rescaling and block scaling.
#include "import/tosa/Node.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

namespace stickle::tosa_input {
namespace {

/// Rounds to even and saturates. NaN becomes 0.
Expr toInteger(const Expr &x, Type type, bool isUnsigned) {
  unsigned width = type.getIntOrFloatBitWidth();
  Expr whole = x.to(accumulatorFor(x.element())).apply<math::RoundEvenOp>();
  double beyond = std::ldexp(1, width - !isUnsigned);
  Expr raised = select(isNan(whole), 0, atLeast(whole, isUnsigned ? 0 : -beyond));
  return select(whole >= beyond, isUnsigned ? -1 : llvm::maxIntN(width),
                isUnsigned ? raised.toUnsigned(type) : raised.to(type));
}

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

// Each block of elements along the last axis shares a power of two. An integer element is mxint8,
// which counts in 64ths.

constexpr double kMxInt8Unit = 64;

Value splitIntoBlocks(Node &node, Value data) {
  int64_t size = tosa::BlockSizeAttr::getBlockSizeValue(
      node.op->getAttrOfType<tosa::BlockSizeAttr>("block_size").getValue());
  Shape shape = nn::shapeOf(data);
  if (shape.empty())
    node.refuse("a scalar has no blocks");
  require(node.builder, isEqual(node.builder, shape.back().mod(size), 0),
          "size {} does not divide into blocks of {}", {shape.back(), size});
  shape.back() = shape.back().floorDiv(size);
  shape.push_back(size);
  return nn::reshape(node.builder, data, shape);
}

/// Combines each element of `blocks` with its block's scale, both as f32.
Value withScales(Node &node, Value blocks, Value scales, Type element,
                 function_ref<Expr(const Expr &, const Expr &)> combine) {
  Shape shape = nn::shapeOf(blocks), perBlock = shape;
  perBlock.back() = 1;
  scales = requireShape(node.builder, scales, ArrayRef(shape).drop_back(), "the scales");
  Type f32 = node.builder.getF32Type();
  Value result = node.map({blocks, nn::reshape(node.builder, scales, perBlock)}, element,
                          [&](Scalars x) { return combine(x[0].to(f32), x[1].to(f32)); });
  Size blockSize = shape.pop_back_val();
  shape.back() *= blockSize;
  return nn::reshape(node.builder, result, shape);
}

Value expandBlocks(Node &node, Value data, Value scales, Type element) {
  bool isInteger = getElementTypeOrSelf(data).isInteger();
  return withScales(node, splitIntoBlocks(node, data), scales, element,
                    [&](const Expr &x, const Expr &scale) {
                      return (isInteger ? x * (1 / kMxInt8Unit) : x) * scale;
                    });
}

Value castFromBlockScaled(Node &node) {
  return expandBlocks(node, node[0], node[1], node.resultElement());
}

/// The scale is the least at which a block's largest magnitude, once rounded, is an element.
SmallVector<Value> castToBlockScaled(Node &node) {
  Type f32 = node.builder.getF32Type(), element = node.resultElement();
  auto real = dyn_cast<FloatType>(element);
  double limit =
      real ? APFloat::getLargest(real.getFloatSemantics()).convertToDouble() : 127 / kMxInt8Unit;
  // How many steps of the elements lie between 0 and the highest power of two among them.
  double steps = real ? std::ldexp(1, real.getFPMantissaWidth() - 1) : kMxInt8Unit;
  Value blocks = splitIntoBlocks(node, node[0]);
  Value zero = arith::ConstantOp::create(node.builder, node.builder.getZeroAttr(f32));
  Value largest = node.reduce(blocks, nn::shapeOf(blocks).size() - 1, zero, [&](Scalars x) {
    return abs(x[0].to(f32)).apply<arith::MaximumFOp>(x[1]);
  });
  Value scales = node.map(largest, node.resultElement(1), [&](Scalars x) {
    Expr exponent = x[0].bits() >> 23 & 255;
    Expr fraction = ((x[0].bits() & llvm::maxUIntN(23)) | x[0].like(1).bits()).as(f32);
    Expr overflows = (fraction * steps).apply<math::RoundEvenOp>() >
                     std::ldexp(limit * steps, -std::ilogb(limit));
    Expr code = clamp(exponent - std::ilogb(limit) + overflows.to(exponent.element()), 0, 254);
    code = select(exponent == 255, 255, code);
    return code.to(x[0].builder().getI8Type()).as(node.resultElement(1));
  });
  Value data = withScales(node, blocks, scales, element, [&](const Expr &x, const Expr &scale) {
    return real ? clamp(x / scale, -limit, limit)
                : toInteger(x / scale * kMxInt8Unit, element, false);
  });
  return {data, scales};
}

Value matmulBlockScaled(Node &node) {
  Type f32 = node.builder.getF32Type();
  Value a = expandBlocks(node, node.tensor(0, 3), node[1], f32);
  Value b = expandBlocks(node, node.tensor(2, 3), node[3], f32);
  Shape left = nn::shapeOf(a), right = nn::shapeOf(b);
  bool isShared = right[0] == 1;
  if (isShared)
    b = nn::reshape(node.builder, b, ArrayRef(right).drop_front());
  Value product = node.contract(a, b, node.einsum({"nhc", isShared ? "wc" : "nwc", "nhw"}),
                                {left[0], left[1], right[1]}, f32);
  return node.convert(product, node.resultElement());
}

} // namespace

const OperatorTable kConversionOperators = {
    {"apply_scale", Operator::Elementwise{3, scaleElement}},
    {"cast", Operator::Elementwise{1, castElement}, true},
    {"cast_from_block_scaled", castFromBlockScaled},
    {"cast_to_block_scaled", castToBlockScaled},
    {"matmul_t_block_scaled", matmulBlockScaled},
    {"rescale", rescale, true},
};

} // namespace stickle::tosa_input
