#include "import/onnx/values/DType.h"

#include "import/Refusal.h"
#include "runtime/ElementTypes.h"

#include <map>

namespace stickle::onnx {
namespace {

template <typename T> FloatType get(MLIRContext *context) { return T::get(context); }

/// All else about a type is in runtime/ElementTypes.h.
const std::map<int64_t, FloatType (*)(MLIRContext *)> kFloatTypes = {
    {DType::Float32, get<Float32Type>},           {DType::Float64, get<Float64Type>},
    {DType::Float16, get<Float16Type>},           {DType::BFloat16, get<BFloat16Type>},
    {DType::Float8E4M3FN, get<Float8E4M3FNType>}, {DType::Float8E4M3FNUZ, get<Float8E4M3FNUZType>},
    {DType::Float8E5M2, get<Float8E5M2Type>},     {DType::Float8E5M2FNUZ, get<Float8E5M2FNUZType>},
    {DType::Float8E8M0, get<Float8E8M0FNUType>},  {DType::Float4E2M1, get<Float4E2M1FNType>},
    {DType::Float6E2M3, get<Float6E2M3FNType>},   {DType::Float6E3M2, get<Float6E3M2FNType>},
};

const ElementType &describe(DType::Code code) {
  return *findElementType(code == DType::Literal ? DType::Float64
                          : code == DType::Index ? DType::Int64
                                                 : code);
}

thread_local ImplicitLocOpBuilder *currentBuilder = nullptr;

} // namespace

DType DType::fromOnnx(int64_t code) {
  const ElementType *type = findElementType(code);
  if (type && (!type->isFloat() || kFloatTypes.contains(code)))
    return Code(code);
  if (type)
    refuse("tensors of {0} are not supported", type->name);
  refuse("{0} is not an element type", code);
}

DType DType::of(Type type) {
  if (type.isInteger())
    return integer(type.getIntOrFloatBitWidth(), /*isUnsigned=*/false);
  auto matches = [&](const auto &row) { return row.second(type.getContext()) == type; };
  return Code(llvm::find_if(kFloatTypes, matches)->first);
}

DType DType::integer(unsigned bits, bool isUnsigned) {
  // The table lists the integers of each kind from the widest down.
  auto fits = [&](const ElementType &type) {
    return type.kind == (isUnsigned ? NumberKind::Unsigned : NumberKind::Signed) &&
           type.bits >= bits;
  };
  return Code(llvm::find_if(llvm::reverse(kElementTypes), fits)->code);
}

StringRef DType::name() const { return findElementType(stored().code)->name; }
unsigned DType::bits() const { return isBool() ? 1 : describe(code).bits; }
bool DType::isFloat() const { return describe(code).kind == NumberKind::Float; }
bool DType::isSigned() const { return describe(code).kind == NumberKind::Signed; }
bool DType::isUnsigned() const { return describe(code).kind == NumberKind::Unsigned; }

Type DType::type() const {
  if (isFloat())
    return kFloatTypes.at(describe(code).code)(builder().getContext());
  if (code == Index)
    return builder().getIndexType();
  return builder().getIntegerType(isBool() ? 1 : std::max(bits(), 8U));
}

ImplicitLocOpBuilder &builder() { return *currentBuilder; }

BuilderScope::BuilderScope(ImplicitLocOpBuilder &builder)
    : outer(std::exchange(currentBuilder, &builder)) {
  if (outer)
    builder.setListener(outer->getListener());
}
BuilderScope::~BuilderScope() { currentBuilder = outer; }

} // namespace stickle::onnx
