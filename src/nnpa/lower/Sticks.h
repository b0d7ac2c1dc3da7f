// Sticking and unsticking, spelled in ordinary ops of the hub so that they fuse with their
// neighbours. A physical tensor holds DLFLOAT16 as i16, and int8 as i8.
#pragma once

#include "dialect/zhigh/Layout.h"
#include "ir/Constants.h"

namespace stickle::nnpa {

/// Builds conversions. Those of constants are marked to be done at compile time.
class StickBuilder {
public:
  explicit StickBuilder(ImplicitLocOpBuilder &builder) : builder(builder) {}

  /// `floats` has the axes of `layout`, in its order.
  Value stick(Value floats, Layout layout, bool saturating);
  Value unstick(Value physical, Layout layout, ArrayRef<Size> shape);
  /// `layout` is one of the concatenated ones.
  Value stickGates(ValueRange gates, Layout layout);
  /// Floats that go to int8 become round(x * recScale + offset); bytes are taken as they are.
  Value stickQuantized(Value data, Value recScale, Value offset, Layout layout,
                       Quantization quantization);
  Value zeros(Layout layout, ArrayRef<Size> shape, Quantization quantization = {});

  /// The two halves of sticking, and their inverses: elements move, and elements are converted.
  Value pack(Value tensor, Layout layout, Quantization quantization = {});
  Value unpack(Value physical, Layout layout, ArrayRef<Size> shape);
  Value encode(Value floats, bool saturating);
  Value decode(Value codes);

private:
  Value precomputed(Value tensor);

  ImplicitLocOpBuilder &builder;
  nn::ConstantAnalysis constants;
};

Type physicalElementOf(Builder &builder, Quantization quantization);
/// The same bits under another element type of equal width.
Value bitcast(ImplicitLocOpBuilder &builder, Value tensor, Type element);

} // namespace stickle::nnpa
