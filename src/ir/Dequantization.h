// Recognizes and expands nn.dequantize. The op works on one number; the linalg.generic around it
// says, by its indexing maps, whether a parameter is per tensor, per channel or per block:
//
//   linalg.generic ins(%weights, %scales)   with (n, k) and (n, k floordiv 32)
//     %y = nn.dequantize %w zero_point(%c8 : i8) scale(%s : f32) unsigned bits 4 : i8 to f32
#pragma once

#include "dialect/nn/Ops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace stickle::nn {

/// A tensor whose elements are `(stored - zeroPoint) * scale`.
struct Dequantization {
  /// It is absent, one scalar for the whole tensor, or an element of one of the generic's inputs.
  struct Parameter {
    explicit operator bool() const { return scalar || operand; }

    Value scalar;
    OpOperand *operand = nullptr;
    AffineMap map;
  };

  /// Whether this only centres bytes for an integer product.
  bool centresBytes() const;

  linalg::GenericOp op;
  OpOperand *stored;
  Parameter zeroPoint, scale;
  bool isUnsigned;
  unsigned bits;
};

/// Matches the result of an elementwise generic that does nothing but dequantize an input.
std::optional<Dequantization> matchDequantization(Value tensor);

/// Whether the tensor has more than a few thousand elements and is a dequantization, or follows
/// from one through views and functions of one element. Such a tensor is not expanded at compile
/// time, since any element is cheap to compute from the narrow weights.
bool isLargeDequantized(Value tensor);

/// The op's arithmetic, on scalars or on vectors.
Value expandDequantize(ImplicitLocOpBuilder &builder, DequantizeOp op);

} // namespace stickle::nn
