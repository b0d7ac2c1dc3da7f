// What tensor descriptors mean, and which are well formed.
#pragma once

#include "lib/nnpa/StickLayout.h"

namespace stickle::sim {

constexpr bool isFloatType(zdnn_data_types type) {
  return type == FP32 || type == FP16 || type == BFLOAT;
}

/// The transformed shape of a user's tensor, or of one gate. Refuses an unknown layout.
nnpa::StickShape transformedShapeOf(const zdnn_tensor_desc &user);

/// Whether a quantized tensor can be made from data in this layout.
bool isQuantizable(zdnn_data_layouts layout);

/// Requires a format, layout and type that go together, and sizes within the machine's limits.
void requireWellFormed(const zdnn_tensor_desc &transformed);

} // namespace stickle::sim
