// Tensors of strings. An element is a handle, as runtime/model/StringStore.h explains, so whatever
// only moves elements about works on strings as it does on numbers. Zero, with which operators pad,
// is "". Whatever reads the text is a call to the runtime.
#pragma once

#include "import/onnx/values/Tensor.h"
#include "runtime/text/Calls.h"

#include "llvm/ADT/StringMap.h"

namespace stickle::onnx {

/// A model's constant strings, each stored once. It is the current thread's while it lives.
class ConstantStrings {
public:
  ConstantStrings();
  ConstantStrings(const ConstantStrings &) = delete;
  ~ConstantStrings();

  /// Refuses text that is not UTF-8.
  int64_t handleOf(StringRef text);
  std::vector<int64_t> handlesOf(ArrayRef<StringRef> texts);
  StringRef textOf(int64_t handle) const;
  /// Gives the strings to the runtime, at the start of `entry`.
  void publish(Block &entry) const;

private:
  llvm::StringMap<int64_t> handles;
  std::vector<int64_t> offsets{0};
  std::vector<char> bytes;
};

ConstantStrings &constantStrings();

Scalar stringOf(StringRef text);
/// A constant list.
Tensor stringsOf(ArrayRef<StringRef> texts);
inline bool holdsStrings(const Tensor &tensor) { return tensor.dtype() == DType::String; }
/// `role` names the tensor in the message.
Tensor expectStrings(const Tensor &tensor, StringRef role);

// These two broadcast.
Tensor equalStrings(const Tensor &lhs, const Tensor &rhs);
Tensor joinStrings(const Tensor &lhs, const Tensor &rhs);
/// Integers that are ordered as the strings are.
Tensor rankStrings(const Tensor &strings);

/// `ofFloats` says how floats are written.
Tensor formatNumbers(const Tensor &numbers,
                     runtime::Notation ofFloats = runtime::Notation::EightDigits);
/// Gives the 64-bit type of the same kind as `dtype`. A call fails on text that is no number.
Tensor parseNumbers(const Tensor &strings, DType dtype);

} // namespace stickle::onnx
