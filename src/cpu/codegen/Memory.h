// How kernels reach memory. Offsets count elements, and values have their own types, whatever
// integers store them.
#pragma once

#include "size/Size.h"

namespace stickle::cpu {

/// `offset` may be a vector, which gives a vector of pointers.
Value advance(ImplicitLocOpBuilder &builder, Value pointer, Type element, Value offset);
Value advance(ImplicitLocOpBuilder &builder, Value pointer, Type element, const nn::Size &offset);

/// Reads a scalar or a vector, or gathers through a vector of pointers. Lanes that `mask` leaves
/// out are not read, and are zero.
Value load(ImplicitLocOpBuilder &builder, Value pointer, Type type, Value mask = {});
void store(ImplicitLocOpBuilder &builder, Value value, Value pointer, Value mask = {});

Value zeroOf(ImplicitLocOpBuilder &builder, Type type);

} // namespace stickle::cpu
