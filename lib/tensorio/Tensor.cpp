#include "lib/tensorio/Tensor.h"

#include "lib/support/Failure.h"
#include "runtime/Utf8.h"

#include <algorithm>
#include <cstring>

namespace stickle::tensorio {

std::string Tensor::describeType() const { return concat(type->name, '[', join(shape), ']'); }

std::string_view Tensor::stringAt(int64_t index) const {
  auto endOf = [&](int64_t string) {
    int64_t end = 0;
    if (string >= 0)
      memcpy(&end, &data[string * sizeof end], sizeof end);
    return end;
  };
  return {text.data() + endOf(index - 1), text.data() + endOf(index)};
}

void Tensor::appendInteger(int64_t number) {
  data.resize(data.size() + sizeof number);
  memcpy(&data[data.size() - sizeof number], &number, sizeof number);
}

void Tensor::appendString(std::string_view string) {
  if (!utf8::isValid(string))
    throw Failure("its string ", size(), " is not UTF-8");
  appendInteger(std::ssize(text += string));
}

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
