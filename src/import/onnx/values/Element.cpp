#include "import/onnx/values/Element.h"

#include "import/onnx/Rejection.h"
#include "runtime/ElementTypes.h"

namespace stickle::onnx {
namespace {

enum class Kind { Bool, Signed, Unsigned, Float };

struct Traits {
  Element::Code code;
  Kind kind;
  unsigned bits;
  FloatType (*floatType)(MLIRContext *) = nullptr;
};

template <typename T> FloatType get(MLIRContext *context) { return T::get(context); }

constexpr Traits kTraits[] = {
    {Element::Index, Kind::Signed, 64},
    {Element::Float32, Kind::Float, 32, get<Float32Type>},
    {Element::Int64, Kind::Signed, 64},
    {Element::Int32, Kind::Signed, 32},
    {Element::Int16, Kind::Signed, 16},
    {Element::Int8, Kind::Signed, 8},
    {Element::Int4, Kind::Signed, 4},
    {Element::Int2, Kind::Signed, 2},
    {Element::UInt64, Kind::Unsigned, 64},
    {Element::UInt32, Kind::Unsigned, 32},
    {Element::UInt16, Kind::Unsigned, 16},
    {Element::UInt8, Kind::Unsigned, 8},
    {Element::UInt4, Kind::Unsigned, 4},
    {Element::UInt2, Kind::Unsigned, 2},
    {Element::Bool, Kind::Bool, 1},
    {Element::Literal, Kind::Float, 64, get<Float64Type>},
    {Element::Float64, Kind::Float, 64, get<Float64Type>},
    {Element::Float16, Kind::Float, 16, get<Float16Type>},
    {Element::BFloat16, Kind::Float, 16, get<BFloat16Type>},
    {Element::Float8E4M3FN, Kind::Float, 8, get<Float8E4M3FNType>},
    {Element::Float8E4M3FNUZ, Kind::Float, 8, get<Float8E4M3FNUZType>},
    {Element::Float8E5M2, Kind::Float, 8, get<Float8E5M2Type>},
    {Element::Float8E5M2FNUZ, Kind::Float, 8, get<Float8E5M2FNUZType>},
    {Element::Float8E8M0, Kind::Float, 8, get<Float8E8M0FNUType>},
    {Element::Float4E2M1, Kind::Float, 4, get<Float4E2M1FNType>},
};

const Traits *findTraits(int64_t code) { return std::ranges::find(kTraits, code, &Traits::code); }

thread_local ImplicitLocOpBuilder *currentBuilder = nullptr;

} // namespace

Element Element::fromOnnx(int64_t code) {
  if (code > 0 && findTraits(code) != std::end(kTraits))
    return Code(code);
  constexpr int64_t kString = 8;
  if (code == kString)
    reject("tensors of strings are not supported");
  if (const ElementType *type = findElementType(code))
    reject("tensors of {0} are not supported", type->name);
  reject("{0} is not an element type", code);
}

StringRef Element::name() const { return findElementType(stored().code)->name; }
unsigned Element::bits() const { return findTraits(code)->bits; }
bool Element::isFloat() const { return findTraits(code)->kind == Kind::Float; }
bool Element::isSigned() const { return findTraits(code)->kind == Kind::Signed; }
bool Element::isUnsigned() const { return findTraits(code)->kind == Kind::Unsigned; }

Type Element::type() const {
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
