#include "ir/Storage.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace stickle::nn {
namespace {

/// An integer of `bits`, or a vector of them as long as `type`.
Type integersLike(Type type, unsigned bits) {
  Type integer = IntegerType::get(type.getContext(), bits);
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(integer) : integer;
}

Type bitsOf(Type type) {
  return integersLike(type, getElementTypeOrSelf(type).getIntOrFloatBitWidth());
}

} // namespace

unsigned storageBytes(Type element) {
  return element.isIndex()
             ? 8
             : llvm::PowerOf2Ceil(llvm::divideCeil(element.getIntOrFloatBitWidth(), 8));
}

uint64_t countBytes(ArrayRef<Size> shape, Type element) {
  uint64_t bytes = storageBytes(element);
  for (const Size &size : shape)
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size.constant().value_or(-1));
  return bytes;
}

uint64_t countBytes(Type staticTensor) {
  auto type = cast<ShapedType>(staticTensor);
  return countBytes(Shape(type.getShape()), type.getElementType());
}

Type storageTypeOf(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (element.isF32() || element.isF64())
    return type;
  return integersLike(type, 8 * storageBytes(element));
}

Value fromStorage(ImplicitLocOpBuilder &builder, Value stored, Type type) {
  Type element = getElementTypeOrSelf(type);
  if (element.isIndex())
    return arith::IndexCastOp::create(builder, type, stored);
  if (element.isInteger(1))
    return arith::CmpIOp::create(
        builder, arith::CmpIPredicate::ne, stored,
        arith::ConstantOp::create(builder, builder.getZeroAttr(stored.getType())));
  if (stored.getType() != type && stored.getType() != bitsOf(type))
    stored = arith::TruncIOp::create(builder, bitsOf(type), stored);
  return stored.getType() == type ? stored : arith::BitcastOp::create(builder, type, stored);
}

Value toStorage(ImplicitLocOpBuilder &builder, Value value) {
  Type type = value.getType(), element = getElementTypeOrSelf(type), storage = storageTypeOf(type);
  if (type == storage)
    return value;
  if (element.isIndex())
    return arith::IndexCastOp::create(builder, storage, value);
  if (element.isInteger() && !element.isInteger(1))
    return arith::ExtSIOp::create(builder, storage, value);
  if (!element.isInteger())
    value = arith::BitcastOp::create(builder, bitsOf(type), value);
  return value.getType() == storage ? value : arith::ExtUIOp::create(builder, storage, value);
}

} // namespace stickle::nn
