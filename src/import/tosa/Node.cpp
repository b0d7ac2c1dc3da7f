#include "import/tosa/Node.h"

namespace stickle::tosa_input {
namespace {

SmallVector<Expr> asExprs(ImplicitLocOpBuilder &builder, ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return Expr(builder, value); });
}

/// `tensor` under `shape`, but for the sizes that its type says are 1.
Value stretch(Node &node, Value tensor, Shape shape) {
  Shape own = nn::shapeOf(tensor);
  for (auto [size, common] : llvm::zip_equal(own, shape)) {
    if (size == 1)
      common = 1;
    require(
        node.builder,
        either(node.builder, isEqual(node.builder, size, common), isEqual(node.builder, size, 1)),
        "size {} does not broadcast to size {}", {size, common});
  }
  if (own == shape)
    return tensor;
  return node.generate(shape, getElementTypeOrSelf(tensor),
                       [&](ImplicitLocOpBuilder &inner, ArrayRef<Size> at) {
                         Shape from(at);
                         for (auto [index, size, common] : llvm::zip_equal(from, own, shape))
                           if (size != common)
                             index *= Size::min(size - 1, 1);
                         return elementAt(inner, tensor, from);
                       });
}

} // namespace

Value Node::tensor(unsigned position, size_t rank) {
  Value value = (*this)[position];
  if (nn::shapeOf(value).size() != rank)
    refuse("operand {0} has type {1}, but needs rank {2}", position, value.getType(), rank);
  return value;
}

Value Node::scalar(unsigned position) {
  Value value = (*this)[position];
  Shape ones(nn::shapeOf(value).size(), 1);
  value = requireShape(builder, value, ones, "operand " + Twine(position));
  return builder.createOrFold<tensor::ExtractOp>(
      value, SmallVector<Value>(ones.size(), Size(0).build(builder)));
}

bool Node::flag(StringRef name) const { return op->getAttrOfType<BoolAttr>(name).getValue(); }

unsigned Node::axis() const {
  int64_t axis = op->getAttrOfType<IntegerAttr>("axis").getInt();
  if (axis < 0 || axis >= cast<ShapedType>(op->getOperandTypes()[0]).getRank())
    refuse("{0} has no axis {1}", op->getOperandTypes()[0], axis);
  return axis;
}

bool Node::ignoresNan() const {
  auto mode = op->getAttrOfType<tosa::NanPropagationModeAttr>("nan_mode");
  return mode && mode.getValue() == tosa::NanPropagationMode::IGNORE;
}

Value Node::map(ArrayRef<Value> tensors, Type element, ScalarBody body) {
  Shape shape = nn::shapeOf(tensors.front());
  for (Value tensor : tensors) {
    if (nn::shapeOf(tensor).size() != shape.size())
      refuse("the operands must have one rank");
    for (auto [common, size] : llvm::zip_equal(shape, nn::shapeOf(tensor)))
      common = Size::broadcast(common, size);
  }
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (Value tensor : tensors) {
    inputs.push_back(stretch(*this, tensor, shape));
    SmallVector<AffineExpr> subscripts;
    for (auto [axis, size, common] : llvm::enumerate(nn::shapeOf(inputs.back()), shape))
      subscripts.push_back(size == common ? builder.getAffineDimExpr(axis)
                                          : builder.getAffineConstantExpr(0));
    maps.push_back(AffineMap::get(shape.size(), 0, subscripts, builder.getContext()));
  }
  maps.push_back(builder.getMultiDimIdentityMap(shape.size()));
  return nn::generic(builder, inputs, nn::empty(builder, shape, element), maps,
                     [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
                       return body(asExprs(inner, elements.drop_back())).to(element);
                     });
}

Value Node::generate(ArrayRef<Size> shape, Type element,
                     function_ref<Value(ImplicitLocOpBuilder &, ArrayRef<Size>)> body) {
  return nn::generate(
      builder, shape, element, [&](ImplicitLocOpBuilder &inner, ValueRange indices) -> Value {
        return Expr(inner, body(inner, llvm::map_to_vector(indices, Size::symbol))).to(element);
      });
}

Value Node::reduce(Value tensor, unsigned axis, Value start, ScalarBody body) {
  Shape shape = nn::shapeOf(tensor);
  AffineMap identity = builder.getMultiDimIdentityMap(shape.size());
  shape.erase(shape.begin() + axis);
  return nn::generic(builder, tensor, nn::fill(builder, shape, start),
                     {identity, identity.dropResult(axis)},
                     [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
                       return body(asExprs(inner, elements));
                     });
}

Value Node::contract(Value lhs, Value rhs, ArrayRef<AffineMap> maps, ArrayRef<Size> shape,
                     Type accumulator) {
  return nn::generic(builder, {lhs, rhs}, nn::zeros(builder, shape, accumulator), maps,
                     [&](ImplicitLocOpBuilder &inner, ValueRange elements) -> Value {
                       SmallVector<Expr> x = asExprs(inner, elements);
                       return x[2] + x[0].to(accumulator) * x[1].to(accumulator);
                     });
}

Value Node::convert(Value tensor, Type element) {
  return map(tensor, element, [](ArrayRef<Expr> x) { return x[0]; });
}

SmallVector<AffineMap> Node::einsum(ArrayRef<StringRef> operands) {
  std::string loops;
  for (char letter : llvm::join(llvm::reverse(operands), ""))
    if (!llvm::is_contained(loops, letter))
      loops += letter;
  return llvm::map_to_vector(operands, [&](StringRef letters) {
    auto positions =
        llvm::map_to_vector(letters, [&](char letter) -> unsigned { return loops.find(letter); });
    return AffineMap::getMultiDimMapWithTargets(loops.size(), positions, builder.getContext());
  });
}

Expr elementAt(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> indices) {
  auto values =
      llvm::map_to_vector(indices, [&](const Size &index) { return index.build(builder); });
  auto extract = tensor::ExtractOp::create(builder, tensor, values);
  extract->setAttr(kInBoundsAttr, builder.getUnitAttr());
  return {builder, extract};
}

Type accumulatorFor(Type element) {
  Builder types(element.getContext());
  if (element.isFloat())
    return element.isF64() ? element : types.getF32Type();
  return element.isInteger(48) ? types.getI64Type() : element;
}

Value identityOfExtreme(Node &node, Type element, bool isMaximum) {
  auto real = dyn_cast<FloatType>(element);
  if (!real) {
    unsigned width = element.getIntOrFloatBitWidth();
    return arith::ConstantIntOp::create(node.builder, element,
                                        isMaximum ? llvm::minIntN(width) : llvm::maxIntN(width));
  }
  const llvm::fltSemantics &format = real.getFloatSemantics();
  APFloat start = APFloat::getLargest(format, /*Negative=*/isMaximum);
  if (node.ignoresNan() && APFloat::semanticsHasNaN(format))
    start = APFloat::getQNaN(format);
  else if (APFloat::semanticsHasInf(format))
    start = APFloat::getInf(format, /*Negative=*/isMaximum);
  return arith::ConstantFloatOp::create(node.builder, real, start);
}

Expr extreme(const Node &node, const Expr &a, const Expr &b, bool isMaximum) {
  if (!a.isFloat())
    return isMaximum ? atLeast(a, b) : atMost(a, b);
  if (node.ignoresNan())
    return isMaximum ? a.apply<arith::MaxNumFOp>(b) : a.apply<arith::MinNumFOp>(b);
  return isMaximum ? a.apply<arith::MaximumFOp>(b) : a.apply<arith::MinimumFOp>(b);
}

Expr applyScale(const Expr &value, const Expr &multiplier, const Expr &shift, bool roundsTwice) {
  Type i64 = value.builder().getI64Type();
  Expr places = shift.to(i64) & 63, half = (1 << places) >> 1;
  if (roundsTwice) {
    Expr extra = select(places > 31, 1 << 30, places.like(0));
    half = half + select(value >= 0, extra, -extra);
  }
  return (value.to(i64) * multiplier.to(i64) + half) >> places;
}

Expr saturate(const Expr &x, Type type, bool isUnsigned) {
  unsigned width = type.getIntOrFloatBitWidth();
  if (width >= x.bitWidth())
    return x.to(type);
  if (isUnsigned)
    return clamp(x, 0, llvm::maxUIntN(width)).to(type);
  return clamp(x, llvm::minIntN(width), llvm::maxIntN(width)).to(type);
}

} // namespace stickle::tosa_input
