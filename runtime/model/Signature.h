// Checks a call's inputs against the model's declared ones, which generated code relies on.
#pragma once

#include "runtime/Abi.h"

#include <span>

namespace stickle::runtime {

/// The size of a dense tensor, or -1 if a dimension is negative or the product too large.
int64_t countBytes(int64_t type, std::span<const int64_t> shape);

/// Whether `data` suits the element type, which must be a known one.
bool isAligned(const stickle_tensor &tensor);

/// Whether two valid tensors share elements. The unused ends of their buffers do not count.
bool overlap(const stickle_tensor &one, const stickle_tensor &other);

/// Says in `buffer` what is wrong, if anything is. Generated code compares the dynamic sizes.
bool fitSignature(const stickle_tensor *inputs, int64_t count, const stickle_model_info &model,
                  char *buffer);

} // namespace stickle::runtime
