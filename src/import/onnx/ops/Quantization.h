// Real numbers as (stored - zero point) × scale. A null zero point is 0.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

/// What DequantizeLinear made a tensor from. A product of two such tensors is computed on these.
struct Quantized {
  /// The 8-bit integers less their zero point, as int16.
  Tensor steps;
  /// Has the rank of `steps`.
  Tensor scale;
};

/// The scales that a product's sums of `terms` terms need, as a list along `outputAxis` of
/// `weights`. Null unless both factors are quantized, with scales that do not vary along the sum.
Tensor scaleOfProduct(const Tensor &input, const Tensor &weights, int64_t outputAxis,
                      const Size &terms);

/// `stored - zeroPoint`, in a type that holds it.
Tensor centre(const Tensor &stored, const Tensor &zeroPoint);
/// The same for a factor of an integer product.
Tensor centreBytes(const Tensor &stored, const Tensor &zeroPoint);
Tensor rescale(const Tensor &steps, const Tensor &scale);
/// Stores numbers that are already divided by their scale.
Tensor store(const Tensor &steps, const Tensor &zeroPoint, DType dtype, bool saturate = true);
/// DynamicQuantizeLinear's bytes, scale and zero point.
Tensors quantizeByRange(const Tensor &input);
Tensor integerMatmul(const Tensor &a, const Tensor &aZero, const Tensor &b, const Tensor &bZero);

/// A scale or zero point that is one number, or a list along `axis` of a tensor of `rank`.
Tensor along(const Tensor &parameter, int64_t axis, int64_t rank);
/// The same for a product's first and second factor.
Tensor perRow(const Tensor &parameter);
Tensor perColumn(const Tensor &parameter);

} // namespace stickle::onnx
