// The cpu dialect. Ops.td describes each op.
#pragma once

#include "dialect/cpu/Contraction.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialect/cpu/Dialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialect/cpu/Attributes.h.inc"
#define GET_OP_CLASSES
#include "dialect/cpu/Ops.h.inc"

/// Winograd's F(4×4, 3×3): a 4×4 tile of a 3×3 convolution from 36 products instead of 144.
namespace stickle::cpu::winograd {

constexpr int64_t kFilterSide = 3, kResultSide = 4, kSide = kResultSide + kFilterSide - 1;
constexpr int64_t kPoints = kSide * kSide;

/// The polynomials are interpolated at 0, ±kNear, ±kFar and infinity. These lie closer together
/// than the textbook's 1 and 2, which keeps the transforms' coefficients, and so the error, small.
constexpr double kNear = 0.625, kFar = 1.5;

} // namespace stickle::cpu::winograd
