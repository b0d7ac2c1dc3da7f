// An nn.forest compares integers. A feature's value becomes a key, and a bound a threshold, so that
// the key is above the threshold just when the value is at least the bound.
#pragma once

#include "import/onnx/values/Tensor.h"

#include <map>

namespace stickle::forest {

/// The bounds that each feature is tested against. The keys are in the order of these features.
using Bounds = std::map<int32_t, std::vector<double>>;

/// A number's key is never 0, and is all ones for NaN alone.
class Keys {
public:
  virtual ~Keys() = default;
  virtual unsigned bits() const = 0;
  /// `bound` is one of the feature's, and not NaN.
  virtual uint32_t threshold(int32_t feature, double bound) const = 0;
  /// Takes [rows, features] to [rows, keys].
  virtual onnx::Tensor compute(const onnx::Tensor &features) const = 0;
};

/// For float32 alone: a key is the number's own 32 bits, rearranged to be in order.
std::unique_ptr<Keys> keysFromBits(const Bounds &bounds);
/// A key counts the bounds that the number reaches. That takes a search, but few bits.
std::unique_ptr<Keys> keysFromRanks(Bounds bounds);

} // namespace stickle::forest
