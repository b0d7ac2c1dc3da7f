#include "cpu/codegen/Memory.h"

#include "ir/Constants.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace stickle::cpu {
namespace {

/// `element`, or a vector of it as long as `shape`.
Type like(Type shape, Type element) {
  auto vector = dyn_cast<VectorType>(shape);
  return vector ? vector.clone(element) : element;
}

Value allLanes(ImplicitLocOpBuilder &builder, Type type) {
  return nn::splatConstant(builder, like(type, builder.getI1Type()), builder.getBoolAttr(true));
}

} // namespace

Value zeroOf(ImplicitLocOpBuilder &builder, Type type) {
  return arith::ConstantOp::create(builder, builder.getZeroAttr(type));
}

Value advance(ImplicitLocOpBuilder &builder, Value pointer, Type element, Value offset) {
  Value steps =
      arith::IndexCastOp::create(builder, like(offset.getType(), builder.getI64Type()), offset);
  return LLVM::GEPOp::create(builder, like(offset.getType(), pointer.getType()),
                             nn::storageTypeOf(element), pointer, ValueRange(steps));
}

Value advance(ImplicitLocOpBuilder &builder, Value pointer, Type element, const nn::Size &offset) {
  return offset == 0 ? pointer : advance(builder, pointer, element, offset.build(builder));
}

Value load(ImplicitLocOpBuilder &builder, Value pointer, Type type, Value mask) {
  Type storage = nn::storageTypeOf(type);
  uint32_t alignment = nn::storageBytes(getElementTypeOrSelf(type));
  Value stored;
  if (isa<VectorType>(pointer.getType()))
    stored = LLVM::masked_gather::create(builder, storage, pointer,
                                         mask ? mask : allLanes(builder, type),
                                         zeroOf(builder, storage), alignment);
  else if (mask)
    stored = LLVM::MaskedLoadOp::create(builder, storage, pointer, mask, zeroOf(builder, storage),
                                        alignment);
  else
    stored = LLVM::LoadOp::create(builder, storage, pointer, alignment);
  return nn::fromStorage(builder, stored, type);
}

void store(ImplicitLocOpBuilder &builder, Value value, Value pointer, Value mask) {
  uint32_t alignment = nn::storageBytes(getElementTypeOrSelf(value));
  Value stored = nn::toStorage(builder, value);
  if (isa<VectorType>(pointer.getType()))
    LLVM::masked_scatter::create(builder, stored, pointer,
                                 mask ? mask : allLanes(builder, value.getType()), alignment);
  else if (mask)
    LLVM::MaskedStoreOp::create(builder, stored, pointer, mask, alignment);
  else
    LLVM::StoreOp::create(builder, stored, pointer, alignment);
}

} // namespace stickle::cpu
