// The element types that a model's inputs and outputs can have.
#pragma once

#include "include/stickle.h"

#include <string_view>

namespace stickle {

struct ElementType {
  stickle_type code;
  const char *name; ///< As NumPy or ml_dtypes spells it.
  int64_t bytes;
  char numpyKind; ///< `dtype.kind`, or 0 for the types that NumPy leaves to ml_dtypes.

  /// A complex element is two numbers.
  constexpr int64_t numberBytes() const { return numpyKind == 'c' ? bytes / 2 : bytes; }
};

inline constexpr ElementType kElementTypes[] = {
    {STICKLE_FLOAT32, "float32", 4, 'f'},
    {STICKLE_INT64, "int64", 8, 'i'},
    {STICKLE_INT32, "int32", 4, 'i'},
    {STICKLE_INT16, "int16", 2, 'i'},
    {STICKLE_INT8, "int8", 1, 'i'},
    {STICKLE_UINT64, "uint64", 8, 'u'},
    {STICKLE_UINT32, "uint32", 4, 'u'},
    {STICKLE_UINT16, "uint16", 2, 'u'},
    {STICKLE_UINT8, "uint8", 1, 'u'},
    {STICKLE_BOOL, "bool", 1, 'b'},
    {STICKLE_FLOAT16, "float16", 2, 'f'},
    {STICKLE_FLOAT64, "float64", 8, 'f'},
    {STICKLE_COMPLEX64, "complex64", 8, 'c'},
    {STICKLE_COMPLEX128, "complex128", 16, 'c'},
    {STICKLE_BFLOAT16, "bfloat16", 2, 0},
    {STICKLE_FLOAT8_E4M3FN, "float8_e4m3fn", 1, 0},
    {STICKLE_FLOAT8_E4M3FNUZ, "float8_e4m3fnuz", 1, 0},
    {STICKLE_FLOAT8_E5M2, "float8_e5m2", 1, 0},
    {STICKLE_FLOAT8_E5M2FNUZ, "float8_e5m2fnuz", 1, 0},
    {STICKLE_FLOAT8_E8M0FNU, "float8_e8m0fnu", 1, 0},
    {STICKLE_FLOAT6_E2M3FN, "float6_e2m3fn", 1, 0},
    {STICKLE_FLOAT6_E3M2FN, "float6_e3m2fn", 1, 0},
    {STICKLE_FLOAT4_E2M1FN, "float4_e2m1fn", 1, 0},
    {STICKLE_UINT4, "uint4", 1, 0},
    {STICKLE_INT4, "int4", 1, 0},
    {STICKLE_UINT2, "uint2", 1, 0},
    {STICKLE_INT2, "int2", 1, 0},
};

/// Null for an unknown code.
constexpr const ElementType *findElementType(int64_t code) {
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
