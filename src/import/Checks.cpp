#include "import/Checks.h"

#include "dialect/nn/Ops.h"
#include "import/Limits.h"
#include "ir/Checks.h"
#include "ir/Expr.h"
#include "ir/Tensors.h"
#include "ir/Views.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Matchers.h"

namespace stickle {

using nn::Size;

namespace {

Value truth(ImplicitLocOpBuilder &builder, bool value) {
  return arith::ConstantOp::create(builder, builder.getBoolAttr(value));
}

/// Whether `lhs` ≤ `rhs` whatever the inputs' sizes.
bool isKnownAtMost(const Size &lhs, const Size &rhs) {
  return (rhs - lhs).isKnownNonNegative() || (lhs != rhs && Size::min(lhs, rhs) == lhs);
}

/// Whether `size` depends on more than tensors' dimensions, and so may be any number at all.
bool comesFromData(const Size &size) {
  return size.substitute([](Value) { return Size(0); }) != size;
}

/// Looks past the reshapes that only changed which sizes the type states.
Value withoutCasts(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<nn::ReshapeOp>()) {
    if (nn::shapeOf(reshape.getSource()) != nn::shapeOf(tensor))
      break;
    tensor = reshape.getSource();
  }
  return tensor;
}

} // namespace

Value isEqual(ImplicitLocOpBuilder &builder, const Size &lhs, const Size &rhs) {
  if (std::optional<int64_t> difference = (lhs - rhs).constant())
    return truth(builder, *difference == 0);
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, lhs.build(builder),
                               rhs.build(builder));
}

Value isAtMost(ImplicitLocOpBuilder &builder, const Size &lhs, const Size &rhs) {
  // Arithmetic on data can wrap around, so that not even `3 * max(x, 0)` is sure of its sign.
  if (!comesFromData(rhs - lhs)) {
    if (isKnownAtMost(lhs, rhs))
      return truth(builder, true);
    if ((lhs - rhs - 1).isKnownNonNegative())
      return truth(builder, false);
  }
  return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sle, lhs.build(builder),
                                             rhs.build(builder));
}

Value isWithin(ImplicitLocOpBuilder &builder, const Size &index, const Size &size) {
  return both(builder, isAtMost(builder, 0, index), isAtMost(builder, index, size - 1));
}

Value either(ImplicitLocOpBuilder &builder, Value lhs, Value rhs) {
  if (matchPattern(lhs, m_Constant()))
    std::swap(lhs, rhs);
  return builder.createOrFold<arith::OrIOp>(lhs, rhs);
}

Value both(ImplicitLocOpBuilder &builder, Value lhs, Value rhs) {
  if (matchPattern(lhs, m_Constant()))
    std::swap(lhs, rhs);
  return builder.createOrFold<arith::AndIOp>(lhs, rhs);
}

std::string withValues(const Twine &message, ArrayRef<Size> values) {
  std::string text = message.str();
  for (const Size &value : values)
    text.replace(text.find("{}"), 2, value.constant() ? std::to_string(*value.constant()) : "?");
  return text;
}

void require(ImplicitLocOpBuilder &builder, Value condition, const Twine &message,
             ArrayRef<Size> values) {
  if (matchPattern(condition, m_Zero()) && isa<func::FuncOp>(builder.getBlock()->getParentOp()))
    refuse(builder.getLoc(), "{0}", withValues(message, values));
  nn::check(builder, condition, message, values);
}

void requireSize(ImplicitLocOpBuilder &builder, const Size &size) {
  require(builder, isAtMost(builder, 0, size), "a size cannot be {}", size);
}

void requireSizes(ImplicitLocOpBuilder &builder, ArrayRef<Size> shape) {
  for (const Size &size : shape)
    requireSize(builder, size);
  if (llvm::none_of(shape, comesFromData))
    return;
  // In floating point, where the product cannot wrap around. An empty tensor's other sizes count.
  nn::Expr count = 1.0;
  for (const Size &size : shape)
    count =
        count * atLeast(abs(nn::Expr(builder, size.build(builder)).to(builder.getF64Type())), 1.0);
  SmallVector<StringRef> places(shape.size(), "{}");
  require(builder, count <= double(kMaxElements),
          "a tensor of shape [" + llvm::join(places, ", ") + "] does not fit in memory", shape);
}

Value requireShape(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> shape,
                   const Twine &what) {
  nn::Shape own = nn::shapeOf(tensor);
  if (own.size() != shape.size())
    refuse(builder.getLoc(), "{0} has rank {1}, but needs rank {2}", what.str(), own.size(),
           shape.size());
  for (auto [axis, has, needs] : llvm::enumerate(own, shape))
    require(builder, isEqual(builder, has, needs),
            "dimension " + Twine(axis) + " of " + what + " is {}, but must be {}", {has, needs});
  return nn::reshape(builder, withoutCasts(tensor), shape);
}

Value withKnownSizes(ImplicitLocOpBuilder &builder, Value tensor) {
  return nn::reshape(builder, withoutCasts(tensor), nn::shapeOf(tensor));
}

Value checkedReshape(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> shape) {
  requireSizes(builder, shape);
  Size has = nn::product(nn::shapeOf(tensor)), needs = nn::product(shape);
  require(builder, isEqual(builder, has, needs), "cannot reshape {} elements into {}",
          {has, needs});
  return nn::reshape(builder, withoutCasts(tensor), shape);
}

Value castTo(ImplicitLocOpBuilder &builder, Value value, Type type) {
  auto declared = dyn_cast<RankedTensorType>(type);
  if (!declared || value.getType() == type)
    return value;
  if (declared.getElementType() != getElementTypeOrSelf(value))
    refuse(builder.getLoc(), "the result holds {0}, but is declared as {1}",
           getElementTypeOrSelf(value), type);
  nn::Shape shape = nn::shapeOf(value);
  shape.resize(declared.getRank());
  for (auto [size, fixed] : llvm::zip_equal(shape, declared.getShape()))
    if (ShapedType::isStatic(fixed))
      size = fixed;
  return nn::castTo(builder, requireShape(builder, value, shape, "the result"), declared);
}

void replaceOp(ImplicitLocOpBuilder &builder, Operation *op, ValueRange values) {
  for (auto [result, value] : llvm::zip_equal(op->getResults(), values))
    if (!result.use_empty())
      result.replaceAllUsesWith(castTo(builder, value, result.getType()));
  builder.setInsertionPointAfter(op);
  op->erase();
}

} // namespace stickle
