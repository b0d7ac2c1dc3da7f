// The work of ZHigh ops that is no zDNN call and no conversion, in ops of the hub.
#pragma once

#include "Mlir.h"

namespace stickle::nnpa {

/// The reciprocal scale and the offset, as tensors of rank 0, that spread `floats` and zero over
/// the range of int8.
std::pair<Value, Value> deriveQuantization(ImplicitLocOpBuilder &builder, Value floats,
                                           bool symmetric);

/// A constant of the physical `type` from a buffer's codes, or from its bytes in IBM Z's order.
Value readFinishedBuffer(ImplicitLocOpBuilder &builder, ElementsAttr value, RankedTensorType type);

/// `steps` is [T, D, B, H] and `lengths` [B]. From each sequence's length on, its steps become
/// `filler` [D, B, H], or zeros if that is null.
Value replaceLateSteps(ImplicitLocOpBuilder &builder, Value steps, Value lengths, Value filler);
/// Each sequence's last step, or zeros for an empty one. Null lengths are all T.
Value pickLastSteps(ImplicitLocOpBuilder &builder, Value steps, Value lengths);

} // namespace stickle::nnpa
