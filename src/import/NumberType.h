// The element types that the runtime's algorithms take.
#pragma once

#include "Mlir.h"
#include "runtime/numeric/Calls.h"

#include "mlir/IR/TypeUtilities.h"

namespace stickle {

/// The elements have 32 or 64 bits.
inline runtime::NumberType numberTypeOf(Value tensor) {
  using enum runtime::NumberType;
  Type element = getElementTypeOrSelf(tensor);
  if (element.getIntOrFloatBitWidth() == 32)
    return element.isF32() ? Float32 : Int32;
  return element.isF64() ? Float64 : Int64;
}

} // namespace stickle
