#include "emit/AbiValues.h"

#include "ir/Expr.h"
#include "ir/Storage.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace stickle::emit {

Type pointerType(Builder &builder) { return builder.getType<LLVM::LLVMPointerType>(); }

Value constantI64(ImplicitLocOpBuilder &builder, int64_t number) {
  return LLVM::ConstantOp::create(builder, builder.getI64IntegerAttr(number));
}

Value extendToI64(ImplicitLocOpBuilder &builder, Value scalar) {
  Type type = scalar.getType(), wide = builder.getI64Type();
  if (type.isIndex())
    return builder.createOrFold<arith::IndexCastOp>(wide, scalar);
  return type.isInteger() ? nn::Expr(builder, scalar).to(wide) : scalar;
}

Value offsetPointer(ImplicitLocOpBuilder &builder, Value pointer, Value bytes) {
  return LLVM::GEPOp::create(builder, pointer.getType(), builder.getI8Type(), pointer, bytes);
}

Value offsetPointer(ImplicitLocOpBuilder &builder, Value pointer, int64_t bytes) {
  if (bytes == 0)
    return pointer;
  if (!llvm::isInt<LLVM::kGEPConstantBitWidth>(bytes))
    return offsetPointer(builder, pointer, constantI64(builder, bytes));
  return LLVM::GEPOp::create(builder, pointer.getType(), builder.getI8Type(), pointer,
                             LLVM::GEPArg(bytes));
}

Value load(ImplicitLocOpBuilder &builder, Type type, Value pointer) {
  if (isa<LLVM::LLVMPointerType>(type))
    return LLVM::LoadOp::create(builder, type, pointer);
  Value stored = LLVM::LoadOp::create(builder, nn::storageTypeOf(type), pointer);
  return nn::fromStorage(builder, stored, type);
}

void store(ImplicitLocOpBuilder &builder, Value scalar, Value pointer) {
  bool isPointer = isa<LLVM::LLVMPointerType>(scalar.getType());
  LLVM::StoreOp::create(builder, isPointer ? scalar : nn::toStorage(builder, scalar), pointer);
}

} // namespace stickle::emit
