#include "ir/Storage.h"

#include "ir/Expr.h"

namespace stickle::nn {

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
  Type integer = IntegerType::get(type.getContext(), 8 * storageBytes(element));
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(integer) : integer;
}

Value fromStorage(ImplicitLocOpBuilder &builder, Value stored, Type type) {
  Expr number(builder, stored);
  Type element = getElementTypeOrSelf(type);
  if (element.isInteger(1))
    return number != 0;
  if (number.isFloat() || !element.isFloat())
    return number.to(element);
  return number.to(builder.getIntegerType(element.getIntOrFloatBitWidth())).as(element);
}

Value toStorage(ImplicitLocOpBuilder &builder, Value value) {
  Expr number(builder, value);
  Type storage = storageTypeOf(number.element());
  return number.isFloat() && storage.isInteger() ? number.bits().toUnsigned(storage)
                                                 : number.to(storage);
}

} // namespace stickle::nn
