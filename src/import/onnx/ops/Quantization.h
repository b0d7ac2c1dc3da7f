// Real numbers as (stored - zero point) × scale. A null zero point is 0.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

/// A product of two dequantized tensors as a product of integers, whose sums are then scaled.
struct IntegerProduct {
  /// The 8-bit integers less their zero points, as int16.
  Tensor input, weights;
  /// A list along the weights' output axis.
  Tensor scale;
};

/// Matches factors that come straight from DequantizeLinear, with scales that do not vary along
/// the product's sums of `terms` terms.
std::optional<IntegerProduct> matchIntegerProduct(const Tensor &input, const Tensor &weights,
                                                  int64_t outputAxis, const Size &terms);

/// Parameters that have one element for every `size` along `axis`. With a size of 0 they broadcast.
struct Blocks {
  int64_t axis = 0, size = 0;
};

/// An nn.dequantize of one integer.
Scalar dequantize(const Scalar &stored, const Scalar &zeroPoint, const std::optional<Scalar> &scale,
                  DType result);
Tensor dequantize(const Tensor &stored, const Tensor &zeroPoint, const Tensor &scale,
                  DType result = DType::Float32, Blocks blocks = {});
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
