// Tensors whose contents are known at compile time.
#pragma once

#include "ir/Storage.h"

#include <cstring>
#include <memory>

namespace stickle::nn {

/// A unit attribute on an op that is worth evaluating at compile time even if its result is larger
/// than its inputs, as packed and stickified weights are.
constexpr StringLiteral kPrecomputeAttr = "nn.precompute";

/// A constant of `type`, which is `scalar`'s own or a vector or tensor with it in every element.
Value splatConstant(ImplicitLocOpBuilder &builder, Type type, TypedAttr scalar);

/// A constant that reads `bytes`, in the host's order and with any alignment, where they lie.
/// `owner` keeps them alive. Small tensors are copied, so that folders can see their elements.
Value constantFromBytes(ImplicitLocOpBuilder &builder, RankedTensorType type, ArrayRef<char> bytes,
                        std::shared_ptr<const void> owner);

/// The elements of constant tensors, in the host's byte order and with any alignment.
using ConstantValues = DenseMap<Value, std::shared_ptr<const char>>;
/// Computes constant tensors of the module now. One that is too costly is left out.
using EvaluateTensors = function_ref<FailureOr<ConstantValues>(ArrayRef<Value> tensors)>;

inline float readF32(const char *elements, int64_t position) {
  float number = 0;
  std::memcpy(&number, elements + position * sizeof(float), sizeof(float));
  return number;
}

/// Tells which values depend on constants alone, and remembers its answers.
class ConstantAnalysis {
public:
  bool isConstant(Value value);

private:
  DenseMap<Operation *, bool> known;
};

} // namespace stickle::nn
