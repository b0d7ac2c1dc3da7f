// Finds keys in constant tables, in a time that does not grow with the table.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

/// Which position a key has that is listed several times.
enum class Repeated { First, Last };

/// What the runtime needs to search a list, as runtime/text/KeyTable.h describes.
struct KeyTable {
  /// The keys are integers, or the handles of constant strings.
  KeyTable(ArrayRef<int64_t> list, DType dtype, Repeated repeated = Repeated::First);

  Size seed;
  Tensor slots, keys;
};

/// The position of each element of `input` among `keys`, or -1, as int64. For strings the keys are
/// handles, and for floats they come from keyOfFloat.
Tensor findKeys(const Tensor &input, ArrayRef<int64_t> keys, Repeated repeated = Repeated::First);
/// The same for both zeros, and for every NaN.
int64_t keyOfFloat(double number);
/// The keys for the elements of a tensor that the model stores.
std::vector<int64_t> keysIn(const Tensor &stored);

/// The element of the list `values` at each position, or `fallback` for -1.
Tensor valuesAt(const Tensor &positions, const Tensor &values, const Scalar &fallback);

} // namespace stickle::onnx
