#include "lib/tensorio/Tensor.h"

#include "lib/support/Failure.h"

#include <algorithm>

namespace stickle::tensorio {

std::string Tensor::describeType() const { return concat(type->name, '[', join(shape), ']'); }

void Tensor::swapByteOrder() {
  int64_t numberBytes = type->numberBytes();
  for (auto number = data.begin(); number != data.end(); number += numberBytes)
    std::reverse(number, number + numberBytes);
}

int64_t countElements(std::span<const int64_t> shape) {
  constexpr int64_t kMaxElements = int64_t{1} << 48;
  if (shape.size() > STICKLE_MAX_RANK)
    throw Failure("its rank is ", shape.size(), ", above the limit of ", STICKLE_MAX_RANK);
  int64_t count = 1;
  for (int64_t size : shape)
    if (size < 0 || __builtin_mul_overflow(count, size, &count) || count > kMaxElements)
      throw Failure("its shape is negative or too large");
  return count;
}

} // namespace stickle::tensorio
