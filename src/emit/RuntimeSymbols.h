// Names and types of the runtime's symbols, taken from its C++ declarations. A call that no longer
// matches runtime/Abi.h therefore fails to build.
#pragma once

#include "emit/AbiValues.h"
#include "runtime/Abi.h"

/// The RuntimeSymbol of something that is declared `extern "C"` in stickle::runtime.
#define STICKLE_RUNTIME_SYMBOL(name)                                                               \
  RuntimeSymbol<decltype(runtime::name)> { #name }

namespace stickle::emit {

template <typename Declared> struct RuntimeSymbol {
  StringLiteral name;
};

/// A value that C++ knows to be an `llvm.ptr`.
struct Pointer : Value {
  explicit Pointer(Value value) : Value(value) {}
};

/// An index or an integer, which a call extends to i64.
struct Integer : Value {
  Integer(Value value) : Value(value) {}
  Integer(Pointer) = delete;
};

template <typename T>
concept AbiType = std::is_pointer_v<T> || std::same_as<T, int64_t>;

/// What generated code has where the runtime has a `T`.
template <AbiType T> using AbiValue = std::conditional_t<std::is_pointer_v<T>, Pointer, Integer>;

template <AbiType T> Type abiTypeOf(Builder &builder) {
  return std::is_pointer_v<T> ? pointerType(builder) : builder.getI64Type();
}

/// The type of a function that the runtime calls through a pointer of the given C++ type.
template <typename Result, typename... Parameters>
FunctionType functionTypeOf(Builder &builder, Result (*)(Parameters...)) {
  SmallVector<Type> results;
  if constexpr (!std::is_void_v<Result>)
    results.push_back(abiTypeOf<Result>(builder));
  return builder.getFunctionType({abiTypeOf<Parameters>(builder)...}, results);
}

} // namespace stickle::emit
