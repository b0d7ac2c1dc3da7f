// Builds, loads and stores the values that runtime/Abi.h is written in: i64 integers and pointers.
#pragma once

#include "Mlir.h"

namespace stickle::emit {

constexpr int64_t kAbiValueBytes = 8;

Type pointerType(Builder &builder);
Value constantI64(ImplicitLocOpBuilder &builder, int64_t number);
/// Widens an index or an integer to an i64; other values stay as they are.
Value extendToI64(ImplicitLocOpBuilder &builder, Value scalar);

Value offsetPointer(ImplicitLocOpBuilder &builder, Value pointer, Value bytes);
Value offsetPointer(ImplicitLocOpBuilder &builder, Value pointer, int64_t bytes);

/// Read and write a pointer, or a scalar in its nn::storageBytes.
Value load(ImplicitLocOpBuilder &builder, Type type, Value pointer);
void store(ImplicitLocOpBuilder &builder, Value scalar, Value pointer);

} // namespace stickle::emit
