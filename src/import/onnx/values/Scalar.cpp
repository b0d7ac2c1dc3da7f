// What a Scalar holds, and conversions between types. Arithmetic.cpp has the operators.
#include "import/onnx/values/Scalar.h"

#include "import/Checks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace stickle::onnx {
namespace {

const llvm::fltSemantics &semanticsOf(DType dtype) {
  return cast<FloatType>(dtype.type()).getFloatSemantics();
}

APFloat convert(APFloat number, const llvm::fltSemantics &semantics) {
  bool inexact = false;
  number.convert(semantics, APFloat::rmNearestTiesToEven, &inexact);
  return number;
}

int64_t wrap(int64_t number, DType dtype) {
  return dtype.isSigned() ? llvm::SignExtend64(number, dtype.bits())
                          : number & llvm::maskTrailingOnes<uint64_t>(dtype.bits());
}

template <typename Op> Scalar convertWith(const Scalar &number, DType dtype) {
  return {builder().createOrFold<Op>(dtype.type(), number.value()), dtype};
}

Scalar resizeInteger(const Scalar &number, DType dtype) {
  DType from = number.dtype();
  if (from == DType::Index || dtype == DType::Index)
    return from.isSigned() ? convertWith<arith::IndexCastOp>(number, dtype)
                           : convertWith<arith::IndexCastUIOp>(number, dtype);
  if (from.type() == dtype.type())
    return {number.value(), dtype};
  if (from.bits() > dtype.bits())
    return convertWith<arith::TruncIOp>(number, dtype);
  return from.isSigned() ? convertWith<arith::ExtSIOp>(number, dtype)
                         : convertWith<arith::ExtUIOp>(number, dtype);
}

} // namespace

Scalar::Scalar(const Size &size, DType dtype) : contents(size), type(dtype) {
  if (std::optional<int64_t> fixed = size.constant())
    contents = Size(wrap(*fixed, dtype));
}

Scalar::Scalar(TypedAttr constant, DType dtype) : type(dtype) {
  if (auto real = dyn_cast<FloatAttr>(constant))
    contents = real.getValue().convertToDouble();
  else
    contents = Size(wrap(cast<IntegerAttr>(constant).getValue().getSExtValue(), dtype));
}

Scalar::Scalar(Value value, DType dtype) : contents(value), type(dtype) {
  TypedAttr constant;
  if (matchPattern(value, m_Constant(&constant)))
    *this = Scalar(constant, dtype);
  else if (dtype == DType::Index)
    contents = Size::of(value);
}

Scalar Scalar::dimension(const Size &size) {
  Scalar scalar(size);
  scalar.isDimension = true;
  return scalar;
}

Scalar Scalar::highest(DType dtype) {
  if (!dtype.isFloat())
    return {Size(llvm::maskTrailingOnes<uint64_t>(dtype.bits() - dtype.isSigned())), dtype};
  const llvm::fltSemantics &semantics = semanticsOf(dtype);
  APFloat limit = APFloat::semanticsHasInf(semantics) ? APFloat::getInf(semantics)
                                                      : APFloat::getLargest(semantics);
  return Scalar(limit.convertToDouble()).to(dtype);
}

Scalar Scalar::lowest(DType dtype) {
  if (dtype.isFloat())
    return Scalar(-*highest(dtype).real()).to(dtype);
  return {Size(dtype.isSigned() ? llvm::minIntN(dtype.bits()) : 0), dtype};
}

TypedAttr Scalar::attribute() const {
  Type stored = type.type();
  if (const auto *number = std::get_if<double>(&contents))
    return FloatAttr::get(stored, convert(APFloat(*number), semanticsOf(type)));
  if (std::optional<int64_t> number = integer())
    return IntegerAttr::get(
        stored, APInt(64, *number).trunc(stored.isIndex() ? 64 : stored.getIntOrFloatBitWidth()));
  return {};
}

Value Scalar::value() const {
  if (TypedAttr constant = attribute())
    return arith::ConstantOp::create(builder(), constant);
  if (const auto *value = std::get_if<Value>(&contents))
    return *value;
  Value index = std::get<Size>(contents).build(builder());
  return type == DType::Index ? index : arith::IndexCastOp::create(builder(), type.type(), index);
}

Size Scalar::size() const {
  if (type.isFloat())
    refuse("expected an integer, but found a {0}", type.name());
  return std::get<Size>(to(DType::Index).contents);
}

std::optional<int64_t> Scalar::integer() const {
  const auto *size = std::get_if<Size>(&contents);
  return size ? size->constant() : std::nullopt;
}

std::optional<double> Scalar::real() const {
  if (const auto *number = std::get_if<double>(&contents))
    return *number;
  if (std::optional<int64_t> number = integer())
    return type.isSigned() ? double(*number) : double(uint64_t(*number));
  return std::nullopt;
}

bool Scalar::isKnownNonNegative() const {
  return isDimension || (expression() && expression()->isKnownNonNegative());
}

Scalar Scalar::convertConstant(DType dtype) const {
  if (dtype.isFloat()) {
    APFloat rounded = convert(APFloat(*real()), semanticsOf(dtype));
    if (std::optional<int64_t> whole = integer())
      rounded.convertFromAPInt(APInt(64, *whole), type.isSigned(), APFloat::rmNearestTiesToEven);
    return {FloatAttr::get(dtype.type(), rounded), dtype};
  }
  if (std::optional<int64_t> whole = integer())
    return {*whole, dtype};
  llvm::APSInt truncated(64, /*isUnsigned=*/dtype == DType::UInt64);
  bool exact = false;
  APFloat(*real()).convertToInteger(truncated, APFloat::rmTowardZero, &exact);
  return {Size(truncated.getSExtValue()), dtype};
}

Scalar Scalar::to(DType dtype) const {
  if (dtype == type)
    return *this;
  if (dtype == DType::String && type == DType::Index && integer() == 0)
    return {Size(0), dtype};
  if (type == DType::String || dtype == DType::String)
    refuse("expected {0}, but found {1}", dtype == DType::String ? "strings" : "numbers",
           type == DType::String ? "strings" : "numbers");
  if (dtype.isBool())
    return *this != 0;
  // APFloat cannot round to the narrowest formats what they have no code for.
  bool isTiny = dtype.isFloat() && dtype.bits() < 16;
  if (real() && (!isTiny || (std::isfinite(*real()) && dtype != DType::Float8E8M0)))
    return convertConstant(dtype);
  // Exporters pass sizes through int32, and they stay expressions.
  if (expression() && dtype.isSigned() && dtype.bits() >= 32) {
    Scalar same = *this;
    same.type = dtype;
    return same;
  }

  if (dtype.isInteger() && dtype.bits() < 8) {
    DType byte = dtype.isSigned() ? DType::Int8 : DType::UInt8;
    unsigned unused = 8 - dtype.bits();
    return {((to(byte) << unused) >> unused).value(), dtype};
  }
  if (type != type.promoted())
    return convertWith<arith::ExtFOp>(*this, DType::Float32).to(dtype);
  if (dtype != dtype.promoted())
    return convertWith<arith::TruncFOp>(
        type == DType::Float64 && !isTiny ? *this : to(DType::Float32), dtype);
  if (type.isFloat() && dtype.isFloat())
    return dtype.bits() > type.bits() ? convertWith<arith::ExtFOp>(*this, dtype)
                                      : convertWith<arith::TruncFOp>(*this, dtype);
  if (dtype.isFloat())
    return type.isSigned() ? convertWith<arith::SIToFPOp>(to(type.stored()), dtype)
                           : convertWith<arith::UIToFPOp>(*this, dtype);
  if (!type.isFloat())
    return resizeInteger(*this, dtype);
  if (dtype == DType::UInt64)
    return convertWith<arith::FPToUIOp>(*this, dtype);
  bool fitsInt32 = dtype.bits() < 32 || dtype == DType::Int32;
  return convertWith<arith::FPToSIOp>(*this, fitsInt32 ? DType::Int32 : DType::Int64).to(dtype);
}

Scalar Scalar::bitcast(DType dtype) const {
  if (type.isBool() || dtype.isBool() || type == DType::String || dtype == DType::String)
    return to(dtype);
  if (type.type().getIntOrFloatBitWidth() != dtype.type().getIntOrFloatBitWidth() ||
      type.bits() != dtype.bits())
    refuse("{0} and {1} differ in width", type.name(), dtype.name());
  // A constant is held as a double, which would not keep a NaN's bits.
  Scalar same;
  same.contents = arith::BitcastOp::create(builder(), dtype.type(), value()).getResult();
  same.type = dtype;
  return same;
}

Scalar toFloat(const Scalar &number, DType dtype, bool saturate) {
  if (dtype.bits() > 8 || (!saturate && dtype.bits() == 8))
    return number.to(dtype);
  double largest = APFloat::getLargest(semanticsOf(dtype)).convertToDouble();
  Scalar single = number.to(DType::Float32), clamped = clamp(single, -largest, largest);
  // The narrower floats have no NaN. This is what ONNX's reference gives in its place.
  return (dtype.bits() < 8 ? select(isNaN(single), -0.0, clamped) : clamped).to(dtype);
}

void require(const Scalar &condition, const Twine &message, ArrayRef<Size> values) {
  if (condition.integer() == 1)
    return;
  if (condition.integer())
    throw Refusal(withValues(message, values));
  stickle::require(builder(), condition.value(), message, values);
}

} // namespace stickle::onnx
