// Reading and writing at positions that are data.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

/// Requires all of `numbers` to be from `least` to `most`. `what` is one of them, as in "index".
void requireWithin(const Tensor &numbers, const Size &least, const Size &most, StringRef what);
/// The same for indices into `size` elements, which may count from the end.
void requireIndices(const Tensor &indices, const Size &size);
/// The position that such an index stands for. It is in range even if the index is not, because
/// constants are evaluated before any check runs.
Scalar toPosition(const Scalar &index, const Size &size);

Tensor gather(const Tensor &data, const Tensor &indices, int64_t axis);
/// The same from a tensor of shape `source` that exists only as a way to `read` its elements.
Tensor gatherWith(ArrayRef<Size> source, const Tensor &indices, int64_t axis,
                  function_ref<Scalar(Scalars place)> read);

/// A `state.write_entries`. `starts` and `ends` have a number for each index of axis 0.
Tensor writeEntries(const Tensor &cache, const Tensor &entries, int64_t axis, const Size &length,
                    const Tensor &starts, const Tensor &ends = {});

} // namespace stickle::onnx
