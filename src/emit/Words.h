// How scalars lie in memory. A word is an i64 or a pointer, the only types that runtime/Abi.h uses.
#pragma once

#include "Mlir.h"

namespace stickle::emit {

constexpr int64_t kWordBytes = 8;

Type pointerType(Builder &builder);
Value word(ImplicitLocOpBuilder &builder, int64_t number);
/// Widens an index or an integer to an i64; other values stay as they are.
Value widen(ImplicitLocOpBuilder &builder, Value scalar);

Value advance(ImplicitLocOpBuilder &builder, Value pointer, Value bytes);
Value advance(ImplicitLocOpBuilder &builder, Value pointer, int64_t bytes);

/// Read and write a pointer, or a scalar in its nn::storageBytes.
Value load(ImplicitLocOpBuilder &builder, Type type, Value pointer);
void store(ImplicitLocOpBuilder &builder, Value scalar, Value pointer);

} // namespace stickle::emit
