// The element types that a model's inputs and outputs can have. The compiler, the runtime, the
// tensor files and the Python module all read this table.
#pragma once

#include "include/stickle.h"

#include <string_view>

namespace stickle {

/// The letters are NumPy's `dtype.kind`. Raw stands for bytes whose meaning is not known yet.
enum class NumberKind : char {
  Bool = 'b',
  Signed = 'i',
  Unsigned = 'u',
  Float = 'f',
  Complex = 'c',
  String = 'U',
  Raw = 'V',
};

struct ElementType {
  stickle_type code;    ///< Also ONNX's.
  const char *name;     ///< As NumPy or ml_dtypes spells it.
  const char *mlirName; ///< As MLIR and onnx-mlir's signatures spell it.
  NumberKind kind;
  int bits;               ///< Those that a value uses. In memory it takes whole bytes.
  bool isInNumpy = false; ///< Otherwise the ml_dtypes package has it.
  int64_t bytes = (bits + 7) / 8;

  /// A complex element is two numbers.
  constexpr int64_t numberBytes() const { return kind == NumberKind::Complex ? bytes / 2 : bytes; }
  /// Real or complex.
  constexpr bool isFloat() const {
    return kind == NumberKind::Float || kind == NumberKind::Complex;
  }
};

inline constexpr ElementType kElementTypes[] = {
    {STICKLE_FLOAT32, "float32", "f32", NumberKind::Float, 32, true},
    {STICKLE_INT64, "int64", "i64", NumberKind::Signed, 64, true},
    {STICKLE_INT32, "int32", "i32", NumberKind::Signed, 32, true},
    {STICKLE_INT16, "int16", "i16", NumberKind::Signed, 16, true},
    {STICKLE_INT8, "int8", "i8", NumberKind::Signed, 8, true},
    {STICKLE_UINT64, "uint64", "ui64", NumberKind::Unsigned, 64, true},
    {STICKLE_UINT32, "uint32", "ui32", NumberKind::Unsigned, 32, true},
    {STICKLE_UINT16, "uint16", "ui16", NumberKind::Unsigned, 16, true},
    {STICKLE_UINT8, "uint8", "ui8", NumberKind::Unsigned, 8, true},
    {STICKLE_BOOL, "bool", "i1", NumberKind::Bool, 8, true},
    {STICKLE_FLOAT16, "float16", "f16", NumberKind::Float, 16, true},
    {STICKLE_FLOAT64, "float64", "f64", NumberKind::Float, 64, true},
    {STICKLE_COMPLEX64, "complex64", "complex<f32>", NumberKind::Complex, 64, true},
    {STICKLE_COMPLEX128, "complex128", "complex<f64>", NumberKind::Complex, 128, true},
    {STICKLE_BFLOAT16, "bfloat16", "bf16", NumberKind::Float, 16},
    {STICKLE_FLOAT8_E4M3FN, "float8_e4m3fn", "f8E4M3FN", NumberKind::Float, 8},
    {STICKLE_FLOAT8_E4M3FNUZ, "float8_e4m3fnuz", "f8E4M3FNUZ", NumberKind::Float, 8},
    {STICKLE_FLOAT8_E5M2, "float8_e5m2", "f8E5M2", NumberKind::Float, 8},
    {STICKLE_FLOAT8_E5M2FNUZ, "float8_e5m2fnuz", "f8E5M2FNUZ", NumberKind::Float, 8},
    {STICKLE_FLOAT8_E8M0FNU, "float8_e8m0fnu", "f8E8M0FNU", NumberKind::Float, 8},
    {STICKLE_FLOAT6_E2M3FN, "float6_e2m3fn", "f6E2M3FN", NumberKind::Float, 6},
    {STICKLE_FLOAT6_E3M2FN, "float6_e3m2fn", "f6E3M2FN", NumberKind::Float, 6},
    {STICKLE_FLOAT4_E2M1FN, "float4_e2m1fn", "f4E2M1FN", NumberKind::Float, 4},
    {STICKLE_UINT4, "uint4", "ui4", NumberKind::Unsigned, 4},
    {STICKLE_INT4, "int4", "i4", NumberKind::Signed, 4},
    {STICKLE_UINT2, "uint2", "ui2", NumberKind::Unsigned, 2},
    {STICKLE_INT2, "int2", "i2", NumberKind::Signed, 2},
};

/// No tensor of the C API has this type: strings travel as two tensors of numbers. Elsewhere, each
/// has 64 bits that say where its text is.
inline constexpr ElementType kStringType = {stickle_type(8), "string", "", NumberKind::String, 64};

/// Null for an unknown code.
constexpr const ElementType *findElementType(int64_t code) {
  if (code == kStringType.code)
    return &kStringType;
  for (const ElementType &type : kElementTypes)
    if (type.code == code)
      return &type;
  return nullptr;
}

/// Null for an unknown name.
constexpr const ElementType *findElementType(std::string_view name) {
  for (const ElementType &type : kElementTypes)
    if (type.name == name)
      return &type;
  return nullptr;
}

} // namespace stickle
