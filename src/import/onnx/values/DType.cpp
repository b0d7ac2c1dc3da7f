#include "import/onnx/values/DType.h"

#include "import/Refusal.h"
#include "runtime/ElementTypes.h"

namespace stickle::onnx {
namespace {

enum class Kind { Bool, Signed, Unsigned, Float };

struct Traits {
  DType::Code code;
  Kind kind;
  unsigned bits;
  FloatType (*floatType)(MLIRContext *) = nullptr;
};

template <typename T> FloatType get(MLIRContext *context) { return T::get(context); }

constexpr Traits kTraits[] = {
    {DType::Index, Kind::Signed, 64},
    {DType::Float32, Kind::Float, 32, get<Float32Type>},
    {DType::Int64, Kind::Signed, 64},
    {DType::Int32, Kind::Signed, 32},
    {DType::Int16, Kind::Signed, 16},
    {DType::Int8, Kind::Signed, 8},
    {DType::Int4, Kind::Signed, 4},
    {DType::Int2, Kind::Signed, 2},
    {DType::UInt64, Kind::Unsigned, 64},
    {DType::UInt32, Kind::Unsigned, 32},
    {DType::UInt16, Kind::Unsigned, 16},
    {DType::UInt8, Kind::Unsigned, 8},
    {DType::UInt4, Kind::Unsigned, 4},
    {DType::UInt2, Kind::Unsigned, 2},
    {DType::Bool, Kind::Bool, 1},
    {DType::Literal, Kind::Float, 64, get<Float64Type>},
    {DType::Float64, Kind::Float, 64, get<Float64Type>},
    {DType::Float16, Kind::Float, 16, get<Float16Type>},
    {DType::BFloat16, Kind::Float, 16, get<BFloat16Type>},
    {DType::Float8E4M3FN, Kind::Float, 8, get<Float8E4M3FNType>},
    {DType::Float8E4M3FNUZ, Kind::Float, 8, get<Float8E4M3FNUZType>},
    {DType::Float8E5M2, Kind::Float, 8, get<Float8E5M2Type>},
    {DType::Float8E5M2FNUZ, Kind::Float, 8, get<Float8E5M2FNUZType>},
    {DType::Float8E8M0, Kind::Float, 8, get<Float8E8M0FNUType>},
    {DType::Float4E2M1, Kind::Float, 4, get<Float4E2M1FNType>},
};

const Traits *findTraits(int64_t code) { return std::ranges::find(kTraits, code, &Traits::code); }

thread_local ImplicitLocOpBuilder *currentBuilder = nullptr;

} // namespace

DType DType::fromOnnx(int64_t code) {
  if (code > 0 && findTraits(code) != std::end(kTraits))
    return Code(code);
  constexpr int64_t kString = 8;
  if (code == kString)
    refuse("tensors of strings are not supported");
  if (const ElementType *type = findElementType(code))
    refuse("tensors of {0} are not supported", type->name);
  refuse("{0} is not an element type", code);
}

DType DType::of(Type type) {
  if (type.isInteger())
    return integer(type.getIntOrFloatBitWidth(), /*isUnsigned=*/false);
  return llvm::find_if(
             kTraits,
             [&](const Traits &row) { return row.code > 0 && DType(row.code).type() == type; })
      ->code;
}

DType DType::integer(unsigned bits, bool isUnsigned) {
  return llvm::find_if(llvm::reverse(kTraits),
                       [&](const Traits &row) {
                         return row.kind == (isUnsigned ? Kind::Unsigned : Kind::Signed) &&
                                row.bits >= bits;
                       })
      ->code;
}

StringRef DType::name() const { return findElementType(stored().code)->name; }
unsigned DType::bits() const { return findTraits(code)->bits; }
bool DType::isFloat() const { return findTraits(code)->kind == Kind::Float; }
bool DType::isSigned() const { return findTraits(code)->kind == Kind::Signed; }
bool DType::isUnsigned() const { return findTraits(code)->kind == Kind::Unsigned; }

Type DType::type() const {
  if (isFloat())
    return findTraits(code)->floatType(builder().getContext());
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
