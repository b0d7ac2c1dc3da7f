// The operators on block-scaled tensors, where each block of elements along the last axis shares a
// power of two. An integer element is mxint8, which counts in 64ths.
#include "import/tosa/Window.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cmath>

namespace stickle::tosa_input {
namespace {

constexpr double kMxInt8Unit = 64;

int64_t blockSizeOf(const Node &node) {
  return tosa::BlockSizeAttr::getBlockSizeValue(
      node.op->getAttrOfType<tosa::BlockSizeAttr>("block_size").getValue());
}

Value splitIntoBlocks(Node &node, Value data) {
  int64_t size = blockSizeOf(node);
  Shape shape = nn::shapeOf(data);
  if (shape.empty())
    node.refuse("a scalar has no blocks");
  require(node.builder, isEqual(node.builder, shape.back().mod(size), 0),
          "size {} does not divide into blocks of {}", {shape.back(), size});
  shape.back() = shape.back().floorDiv(size);
  shape.push_back(size);
  return nn::reshape(node.builder, data, shape);
}

/// Combines each element of `blocks` with its block's scale.
Value withScales(Node &node, Value blocks, Value scales, Type element,
                 function_ref<Expr(const Expr &, const Expr &)> combine) {
  Shape shape = nn::shapeOf(blocks), perBlock = shape;
  perBlock.back() = 1;
  scales = requireShape(node.builder, scales, ArrayRef(shape).drop_back(), "the scales");
  Value result = node.map({blocks, nn::reshape(node.builder, scales, perBlock)}, element,
                          [&](Scalars x) { return combine(x[0], x[1]); });
  Size blockSize = shape.pop_back_val();
  shape.back() *= blockSize;
  return nn::reshape(node.builder, result, shape);
}

Value expandBlocks(Node &node, Value data, Value scales, Type element) {
  Type f32 = node.builder.getF32Type();
  return withScales(
      node, splitIntoBlocks(node, data), scales, element, [&](const Expr &x, const Expr &scale) {
        return (x.isFloat() ? x.to(f32) : x.to(f32) * (1 / kMxInt8Unit)) * scale.to(f32);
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
    Expr ratio = x.to(f32) / scale.to(f32);
    return real ? clamp(ratio, -limit, limit) : toInteger(ratio * kMxInt8Unit, element, false);
  });
  return {data, scales};
}

/// A factor of a product.
struct Factor {
  Factor(Node &node, unsigned position, size_t rank)
      : data(node.tensor(position, rank)), scales(node.tensor(position + 1, rank)) {
    Shape shape = nn::shapeOf(splitIntoBlocks(node, data));
    scales = requireShape(node.builder, scales, ArrayRef(shape).drop_back(),
                          "operand " + Twine(position + 1) + ", the scales,");
  }

  Value data, scales;
};

/// A scale is 2 to the power of its code less 127, or NaN.
Expr codeOf(const Expr &scale) { return scale.bits().toUnsigned(scale.builder().getI32Type()); }
constexpr int kCodeOfOne = 127, kCodeOfNan = 255;

/// Whether each element, once scaled, is a normal f32 that can be multiplied by another such.
/// Elements lie between 2^-16 and 2^16. A block of zeros has the least scale, and needs none.
Value fitsF32(Node &node, const Factor &factor) {
  constexpr int kLeastExponent = -110, kGreatestExponent = 47;
  Value blocks = splitIntoBlocks(node, factor.data);
  AffineMap each = node.builder.getMultiDimIdentityMap(nn::shapeOf(blocks).size());
  Value verdict =
      nn::generic(node.builder, {blocks, factor.scales},
                  nn::fill(node.builder, {}, arith::ConstantIntOp::create(node.builder, 1, 1)),
                  {each, each.getMajorSubMap(each.getNumDims() - 1), each.getSubMap({})},
                  [](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
                    Expr code = codeOf(Expr(inner, x[1]));
                    Expr isModerate = (code >= kCodeOfOne + kLeastExponent) &
                                      (code <= kCodeOfOne + kGreatestExponent);
                    Expr isZero = Expr(inner, x[0]).to(inner.getF32Type()) == 0;
                    return Expr(inner, x[2]) & (isModerate | isZero | (code == kCodeOfNan));
                  });
  return tensor::ExtractOp::create(node.builder, verdict, ValueRange());
}

/// An element times its scale, in f64, which holds any such number and any product of two.
Expr exactValue(const Expr &element, const Expr &scale) {
  Type f64 = element.builder().getF64Type();
  Expr code = codeOf(scale).to(element.builder().getI64Type());
  Expr power =
      select(code == kCodeOfNan, double(NAN), ((code + (1023 - kCodeOfOne)) << 52).as(f64));
  return element.to(f64) * power * (element.isFloat() ? 1 : 1 / kMxInt8Unit);
}

/// How a product reads the values of its first factor and the elements of its second.
struct Reading {
  Value first;
  SmallVector<AffineMap> maps;
  Shape shape;
};

/// The sums of products, as f32. TOSA multiplies two blocks' scales before it applies them, so a
/// huge scale may undo a tiny one. Scaling each factor first gives an ordinary contraction, but
/// only if f32 holds the factors. Otherwise the call takes a slow path in f64.
Value multiply(Node &node, const Factor &a, const Factor &b, function_ref<Reading(Value)> read) {
  ImplicitLocOpBuilder &builder = node.builder;
  Type f32 = builder.getF32Type(), f64 = builder.getF64Type();
  auto quickly = [&] {
    auto [first, maps, shape] = read(expandBlocks(node, a.data, a.scales, f32));
    // Neighbouring pixels may have scales that lie far apart.
    return contractDirectly(node, first, expandBlocks(node, b.data, b.scales, f32), maps, shape,
                            f32);
  };
  auto exactly = [&] {
    auto [first, maps, shape] =
        read(withScales(node, splitIntoBlocks(node, a.data), a.scales, f64, exactValue));
    // The second factor is read as it is stored, so that no wide copy of it enters the library.
    SmallVector<AffineExpr> block(maps[1].getResults());
    block.back() = block.back().floorDiv(blockSizeOf(node));
    maps.insert(maps.end() - 1, AffineMap::get(maps[1].getNumDims(), 0, block, f32.getContext()));
    Value sums =
        nn::generic(builder, {first, b.data, b.scales}, nn::zeros(builder, shape, f64), maps,
                    [](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
                      return Expr(inner, x[3]) +
                             Expr(inner, x[0]) * exactValue(Expr(inner, x[1]), Expr(inner, x[2]));
                    });
    return node.convert(sums, f32);
  };

  // What is checked and sized before the branch is refused at compile time, and known after it.
  Shape shape = read(a.data).shape;
  auto branch = scf::IfOp::create(builder, nn::tensorType(shape, f32),
                                  both(builder, fitsF32(node, a), fitsF32(node, b)), true);
  builder.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(builder, quickly());
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, exactly());
  builder.setInsertionPointAfter(branch);
  return nn::reshape(builder, branch.getResult(0), shape);
}

Value matmulBlockScaled(Node &node) {
  Factor a(node, 0, 3), b(node, 2, 3);
  Shape left = nn::shapeOf(a.data), right = nn::shapeOf(b.data);
  bool isShared = right[0] == 1;
  if (isShared)
    for (Value *part : {&b.data, &b.scales})
      *part = nn::reshape(node.builder, *part, ArrayRef<Size>(nn::shapeOf(*part)).drop_front());
  Value product = multiply(node, a, b, [&](Value first) -> Reading {
    return {
        first, node.einsum({"nhc", isShared ? "wc" : "nwc", "nhw"}), {left[0], left[1], right[1]}};
  });
  return node.convert(product, node.resultElement());
}

/// Strides and dilations become part of indexing maps, and so must be known.
SmallVector<int64_t> stepsIn(Node &node, unsigned position, StringRef name) {
  return llvm::map_to_vector(node.shape(position), [&](const Size &step) {
    if (!step.constant())
      node.refuse("a {0} must be a constant", name);
    if (step.constant() < 1 || step.constant() > INT32_MAX)
      node.refuse("a {0} is {1}, but must be from 1 to {2}", name, *step.constant(), INT32_MAX);
    return *step.constant();
  });
}

Value convolutionBlockScaled(Node &node) {
  ImplicitLocOpBuilder &builder = node.builder;
  Factor input(node, 0, 4), weights(node, 2, 4);
  Shape image = nn::shapeOf(input.data), filter = nn::shapeOf(weights.data),
        padding = node.shape(5);
  SmallVector<int64_t> strides = stepsIn(node, 6, "stride"),
                       dilations = stepsIn(node, 7, "dilation");
  require(builder, isEqual(builder, image[3], filter[3]),
          "the input has {} channels, but the weights have {}", {image[3], filter[3]});
  Size biases = nn::sizeOf(node.tensor(4, 1), 0);
  require(builder,
          either(builder, isEqual(builder, biases, filter[0]), isEqual(builder, biases, 1)),
          "the bias has {} elements, but needs 1 or {}", {biases, filter[0]});
  for (const Size &amount : padding)
    require(builder, isWithin(builder, amount, int64_t{INT32_MAX} + 1),
            "a padding is {}, but must be from 0 to " + Twine(INT32_MAX), amount);
  for (unsigned axis : {0, 1}) {
    Size room = image[axis + 1] + padding[2 * axis] + padding[2 * axis + 1] - 1 -
                (filter[axis + 1] - 1) * dilations[axis];
    require(
        builder,
        either(builder, isAtMost(builder, room, 0), isEqual(builder, room.mod(strides[axis]), 0)),
        "the window can move by {} along axis " + Twine(axis + 1) +
            ", which is no multiple of the stride, {}",
        {room, strides[axis]});
  }
  Value sums = multiply(node, input, weights, [&](Value first) -> Reading {
    Window window(node, first, ArrayRef(filter).slice(1, 2), padding, strides, dilations);
    window.shape.back() = filter[0];
    return {window.input, SmallVector<AffineMap>(window.convolutionMaps()), window.shape};
  });
  return addBias(node, sums, 4);
}

} // namespace

const OperatorTable kBlockScaledOperators = {
    {"cast_from_block_scaled", castFromBlockScaled},
    {"cast_to_block_scaled", castToBlockScaled},
    {"conv2d_block_scaled", convolutionBlockScaled},
    {"matmul_t_block_scaled", matmulBlockScaled},
};

} // namespace stickle::tosa_input
