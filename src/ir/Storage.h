// How elements lie in memory, for kernels, the entry function and constants alike.
#pragma once

#include "size/Size.h"

namespace stickle::nn {

/// The bytes that an element takes in any buffer: a whole power of two, so bool and the sub-byte
/// types take one each.
unsigned storageBytes(Type element);

/// The bytes of a whole tensor. The count saturates if it is too large, or a size is not constant.
uint64_t countBytes(ArrayRef<Size> shape, Type element);
uint64_t countBytes(Type staticTensor);

/// The type that a scalar or a vector is loaded and stored as: f32 and f64 as themselves, and
/// anything else as integers of its storageBytes.
Type storageTypeOf(Type type);
Value toStorage(ImplicitLocOpBuilder &builder, Value value);
Value fromStorage(ImplicitLocOpBuilder &builder, Value stored, Type type);

} // namespace stickle::nn
