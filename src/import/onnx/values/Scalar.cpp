// What a Scalar holds, and conversions between types. Arithmetic.cpp has the operators.
#include "import/onnx/values/Scalar.h"

#include "import/Checks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace stickle::onnx {
namespace {

const llvm::fltSemantics &semanticsOf(Element element) {
  return cast<FloatType>(element.type()).getFloatSemantics();
}

APFloat convert(APFloat number, const llvm::fltSemantics &semantics) {
  bool inexact = false;
  number.convert(semantics, APFloat::rmNearestTiesToEven, &inexact);
  return number;
}

double toDouble(const APFloat &number) {
  return convert(number, APFloat::IEEEdouble()).convertToDouble();
}

int64_t wrap(int64_t number, Element element) {
  return element.isSigned() ? llvm::SignExtend64(number, element.bits())
                            : number & llvm::maskTrailingOnes<uint64_t>(element.bits());
}

template <typename Op> Scalar convertWith(const Scalar &number, Element element) {
  return {builder().createOrFold<Op>(element.type(), number.value()), element};
}

Scalar resizeInteger(const Scalar &number, Element element) {
  Element from = number.element();
  if (from == Element::Index || element == Element::Index)
    return from.isSigned() ? convertWith<arith::IndexCastOp>(number, element)
                           : convertWith<arith::IndexCastUIOp>(number, element);
  if (from.type() == element.type())
    return {number.value(), element};
  if (from.bits() > element.bits())
    return convertWith<arith::TruncIOp>(number, element);
  return from.isSigned() ? convertWith<arith::ExtSIOp>(number, element)
                         : convertWith<arith::ExtUIOp>(number, element);
}

} // namespace

Scalar::Scalar(const Size &size, Element element) : contents(size), type(element) {
  if (std::optional<int64_t> fixed = size.constant())
    contents = Size(wrap(*fixed, element));
}

Scalar::Scalar(TypedAttr constant, Element element) : type(element) {
  if (auto real = dyn_cast<FloatAttr>(constant))
    contents = toDouble(real.getValue());
  else
    contents = Size(wrap(cast<IntegerAttr>(constant).getValue().getSExtValue(), element));
}

Scalar::Scalar(Value value, Element element) : contents(value), type(element) {
  TypedAttr constant;
  if (matchPattern(value, m_Constant(&constant)))
    *this = Scalar(constant, element);
  else if (element == Element::Index)
    contents = Size::of(value);
}

Scalar Scalar::dimension(const Size &size) {
  Scalar scalar(size);
  scalar.isDimension = true;
  return scalar;
}

Scalar Scalar::highest(Element element) {
  if (!element.isFloat())
    return {Size(llvm::maskTrailingOnes<uint64_t>(element.bits() - element.isSigned())), element};
  const llvm::fltSemantics &semantics = semanticsOf(element);
  APFloat limit = APFloat::semanticsHasInf(semantics) ? APFloat::getInf(semantics)
                                                      : APFloat::getLargest(semantics);
  return Scalar(toDouble(limit)).to(element);
}

Scalar Scalar::lowest(Element element) {
  if (element.isFloat())
    return Scalar(-*highest(element).real()).to(element);
  return {Size(element.isSigned() ? llvm::minIntN(element.bits()) : 0), element};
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
  return type == Element::Index ? index : arith::IndexCastOp::create(builder(), type.type(), index);
}

Size Scalar::size() const {
  if (type.isFloat())
    reject("expected an integer, but found a {0}", type.name());
  return std::get<Size>(to(Element::Index).contents);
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

Scalar Scalar::convertConstant(Element element) const {
  if (element.isFloat()) {
    APFloat rounded = convert(APFloat(*real()), semanticsOf(element));
    if (std::optional<int64_t> whole = integer())
      rounded.convertFromAPInt(APInt(64, *whole), type.isSigned(), APFloat::rmNearestTiesToEven);
    return {FloatAttr::get(element.type(), rounded), element};
  }
  if (std::optional<int64_t> whole = integer())
    return {*whole, element};
  llvm::APSInt truncated(64, /*isUnsigned=*/element == Element::UInt64);
  bool exact = false;
  APFloat(*real()).convertToInteger(truncated, APFloat::rmTowardZero, &exact);
  return {Size(truncated.getSExtValue()), element};
}

Scalar Scalar::to(Element element) const {
  if (element == type)
    return *this;
  if (element.isBool())
    return *this != 0;
  // APFloat cannot round to the narrowest formats what they have no code for.
  bool isTiny = element.isFloat() && element.bits() < 16;
  if (real() && (!isTiny || (std::isfinite(*real()) && element != Element::Float8E8M0)))
    return convertConstant(element);
  // Exporters pass sizes through int32, and they stay expressions.
  if (expression() && element.isSigned() && element.bits() >= 32) {
    Scalar same = *this;
    same.type = element;
    return same;
  }

  if (element.isInteger() && element.bits() < 8) {
    Element byte = element.isSigned() ? Element::Int8 : Element::UInt8;
    unsigned unused = 8 - element.bits();
    return {((to(byte) << unused) >> unused).value(), element};
  }
  if (type != type.promoted())
    return convertWith<arith::ExtFOp>(*this, Element::Float32).to(element);
  if (element != element.promoted())
    return convertWith<arith::TruncFOp>(
        type == Element::Float64 && !isTiny ? *this : to(Element::Float32), element);
  if (type.isFloat() && element.isFloat())
    return element.bits() > type.bits() ? convertWith<arith::ExtFOp>(*this, element)
                                        : convertWith<arith::TruncFOp>(*this, element);
  if (element.isFloat())
    return type.isSigned() ? convertWith<arith::SIToFPOp>(to(type.stored()), element)
                           : convertWith<arith::UIToFPOp>(*this, element);
  if (!type.isFloat())
    return resizeInteger(*this, element);
  if (element == Element::UInt64)
    return convertWith<arith::FPToUIOp>(*this, element);
  bool fitsInt32 = element.bits() < 32 || element == Element::Int32;
  return convertWith<arith::FPToSIOp>(*this, fitsInt32 ? Element::Int32 : Element::Int64)
      .to(element);
}

Scalar Scalar::bitcast(Element element) const {
  if (type.isBool() || element.isBool())
    return to(element);
  if (type.type().getIntOrFloatBitWidth() != element.type().getIntOrFloatBitWidth() ||
      type.bits() != element.bits())
    reject("{0} and {1} differ in width", type.name(), element.name());
  // A constant is held as a double, which would not keep a NaN's bits.
  Scalar same;
  same.contents = arith::BitcastOp::create(builder(), element.type(), value()).getResult();
  same.type = element;
  return same;
}

void require(const Scalar &condition, const Twine &message, ArrayRef<Size> values) {
  if (condition.integer() == 1)
    return;
  if (condition.integer())
    throw Rejection(withValues(message, values));
  stickle::require(builder(), condition.value(), message, values);
}

} // namespace stickle::onnx
