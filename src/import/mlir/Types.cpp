// Leaves the hub's types, and constants in the layout of its buffers:
//
//   tensor<4xui8>, tensor<4x!quant.uniform<u8:f32, 0.1>>, vector<4xi8>  →  tensor<4xi8>
#include "import/mlir/Steps.h"

#include "ir/Constants.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace stickle::mlir_input {
namespace {

ArrayRef<char> bytesOf(Location loc, DenseResourceElementsAttr resource, size_t expected) {
  StringRef key = resource.getRawHandle().getKey();
  AsmResourceBlob *blob = resource.getRawHandle().getBlob();
  if (!blob)
    refuse(loc, "the file lacks the data of resource '{0}'; save it without eliding constants",
           key);
  if (blob->getData().size() != expected)
    refuse(loc, "resource '{0}' has {1} bytes, but {2} needs {3}", key, blob->getData().size(),
           resource.getType(), expected);
  return blob->getData();
}

/// For the integers that MLIR packs more tightly than a buffer does.
Value unpackedConstant(ImplicitLocOpBuilder &builder, DenseElementsAttr dense,
                       RankedTensorType type) {
  unsigned width = nn::storageBytes(type.getElementType());
  auto bytes = std::make_shared<std::vector<char>>(width * type.getNumElements());
  for (auto [position, number] : llvm::enumerate(dense.getValues<APInt>()))
    llvm::StoreIntToMemory(number.zext(8 * width),
                           reinterpret_cast<uint8_t *>(&(*bytes)[position * width]), width);
  return nn::constantFromBytes(builder, type, *bytes, bytes);
}

void retype(Value value) {
  Type type = simplifiedType(value.getType()), element = getElementTypeOrSelf(type);
  auto tensor = dyn_cast<RankedTensorType>(type);
  bool isSparse =
      tensor && tensor.getEncoding() && tensor.getEncoding().getDialect().getNamespace() != "zhigh";
  bool isNumber = element.isIndex() || (element.isIntOrFloat() && !element.isTF32() &&
                                        element.getIntOrFloatBitWidth() <= 64);
  if (isSparse || (!isNumber && (isa<ShapedType>(type) || element.isFloat())))
    refuse(value.getLoc(), "type {0} is not supported", value.getType());
  value.setType(type);
}

} // namespace

ArrayRef<int64_t> sizesOf(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped && shaped.hasRank() ? shaped.getShape() : ArrayRef<int64_t>();
}

Type simplifiedType(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return RankedTensorType::get(vector.getShape(), simplifiedType(vector.getElementType()));
  if (auto shaped = dyn_cast<ShapedType>(type))
    return shaped.clone(simplifiedType(shaped.getElementType()));
  if (auto quantized = dyn_cast<quant::QuantizedType>(type))
    return simplifiedType(quantized.getStorageType());
  if (isa<tosa::mxint8Type>(type))
    return IntegerType::get(type.getContext(), 8);
  if (auto integer = dyn_cast<IntegerType>(type))
    return IntegerType::get(type.getContext(), integer.getWidth());
  return type;
}

Value asTensor(ImplicitLocOpBuilder &builder, Value value) {
  if (isa<TensorType>(value.getType()))
    return value;
  auto type = RankedTensorType::get(sizesOf(value.getType()), getElementTypeOrSelf(value));
  if (isa<BaseMemRefType>(value.getType()))
    return bufferization::ToTensorOp::create(builder, type, value);
  if (isa<VectorType>(value.getType()))
    return UnrealizedConversionCastOp::create(builder, type, value).getResult(0);
  return tensor::FromElementsOp::create(builder, type, value);
}

Value fromTensor(ImplicitLocOpBuilder &builder, Value tensor, Type type) {
  if (isa<TensorType>(type) || tensor.getType() == type)
    return tensor;
  if (isa<MemRefType>(type))
    return bufferization::ToBufferOp::create(builder, type, tensor);
  if (isa<VectorType>(type))
    return UnrealizedConversionCastOp::create(builder, type, tensor).getResult(0);
  return tensor::ExtractOp::create(builder, tensor, ValueRange());
}

Value importConstant(ImplicitLocOpBuilder &builder, Attribute value, RankedTensorType type) {
  Type element = type.getElementType();
  size_t width = nn::storageBytes(element);
  auto elements = dyn_cast<ElementsAttr>(value);
  if (!isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(value) || !type.hasStaticShape() ||
      elements.getNumElements() != type.getNumElements() ||
      simplifiedType(elements.getElementType()) != element)
    refuse(builder.getLoc(), "a constant must be a dense list of the elements of {0}", type);
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    return nn::constantFromBytes(
        builder, type, bytesOf(builder.getLoc(), resource, width * type.getNumElements()), nullptr);

  auto dense = cast<DenseElementsAttr>(value);
  if (dense.isSplat())
    return arith::ConstantOp::create(builder, dense.bitcast(element).resizeSplat(type));
  if (element.isInteger() && element.getIntOrFloatBitWidth() != 8 * width)
    return unpackedConstant(builder, dense, type);
  return nn::constantFromBytes(builder, type, dense.getRawData(), nullptr);
}

void simplifyTypes(func::FuncOp main) {
  main.walk([](Block *block) { llvm::for_each(block->getArguments(), retype); });
  main.getBody().walk([](Operation *op) {
    llvm::for_each(op->getResults(), retype);
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    if (isa<arith::ConstantOp, tosa::ConstOp>(op) && isa<TensorType>(op->getResultTypes()[0])) {
      auto value = cast<ElementsAttr>(op->getAttr(isa<tosa::ConstOp>(op) ? "values" : "value"));
      auto type = RankedTensorType::get(value.getShapedType().getShape(),
                                        getElementTypeOrSelf(op->getResult(0)));
      replaceOp(builder, op, importConstant(builder, value, type));
    } else if (isa<UnrealizedConversionCastOp>(op) &&
               llvm::equal(op->getOperandTypes(), op->getResultTypes())) {
      replaceOp(builder, op, op->getOperands());
    }
  });
}

} // namespace stickle::mlir_input
