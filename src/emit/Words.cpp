#include "emit/Words.h"

#include "ir/Constants.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace stickle::emit {
namespace {

bool liesInMemoryAsItIs(Type type) {
  return isa<LLVM::LLVMPointerType, Float32Type, Float64Type>(type) || type.isInteger(64);
}

} // namespace

Type pointerType(Builder &builder) { return builder.getType<LLVM::LLVMPointerType>(); }

Value word(ImplicitLocOpBuilder &builder, int64_t number) {
  return LLVM::ConstantOp::create(builder, builder.getI64IntegerAttr(number));
}

Value widen(ImplicitLocOpBuilder &builder, Value scalar) {
  Type type = scalar.getType(), wide = builder.getI64Type();
  if (type.isIndex())
    return builder.createOrFold<arith::IndexCastOp>(wide, scalar);
  if (!type.isInteger() || type == wide)
    return scalar;
  if (type.isInteger(1))
    return arith::ExtUIOp::create(builder, wide, scalar);
  return arith::ExtSIOp::create(builder, wide, scalar);
}

Value advance(ImplicitLocOpBuilder &builder, Value pointer, Value bytes) {
  return LLVM::GEPOp::create(builder, pointer.getType(), builder.getI8Type(), pointer, bytes);
}

Value advance(ImplicitLocOpBuilder &builder, Value pointer, int64_t bytes) {
  return bytes ? advance(builder, pointer, word(builder, bytes)) : pointer;
}

Value load(ImplicitLocOpBuilder &builder, Type type, Value pointer) {
  if (liesInMemoryAsItIs(type))
    return LLVM::LoadOp::create(builder, type, pointer);
  Type stored = builder.getIntegerType(8 * nn::storageBytes(type));
  Value bits = LLVM::LoadOp::create(builder, stored, pointer);
  if (type.isIndex())
    return arith::IndexCastOp::create(builder, type, bits);
  if (Type exact = builder.getIntegerType(type.getIntOrFloatBitWidth()); exact != stored)
    bits = arith::TruncIOp::create(builder, exact, bits);
  return type.isInteger() ? bits : arith::BitcastOp::create(builder, type, bits);
}

void store(ImplicitLocOpBuilder &builder, Value scalar, Value pointer) {
  if (scalar.getType().isIndex())
    scalar = widen(builder, scalar);
  if (Type type = scalar.getType(); !liesInMemoryAsItIs(type)) {
    unsigned exact = type.getIntOrFloatBitWidth(), stored = 8 * nn::storageBytes(type);
    if (!type.isInteger())
      scalar = arith::BitcastOp::create(builder, builder.getIntegerType(exact), scalar);
    if (exact < 8)
      scalar = arith::ExtUIOp::create(builder, builder.getIntegerType(stored), scalar);
    else if (exact < stored)
      scalar = arith::ExtSIOp::create(builder, builder.getIntegerType(stored), scalar);
  }
  LLVM::StoreOp::create(builder, scalar, pointer);
}

} // namespace stickle::emit
