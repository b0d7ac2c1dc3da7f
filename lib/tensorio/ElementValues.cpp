#include "lib/tensorio/ElementValues.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace stickle::tensorio {
namespace {

enum class Specials {
  Ieee,              ///< The top exponent holds the infinities and NaNs.
  NanIsAllOnes,      ///< No infinities.
  NanIsNegativeZero, ///< No infinities.
  None,
};

struct FloatFormat {
  stickle_type type;
  int exponentBits, fractionBits, bias;
  Specials specials;
};

constexpr FloatFormat kFloatFormats[] = {
    {STICKLE_FLOAT32, 8, 23, 127, Specials::Ieee},
    {STICKLE_COMPLEX64, 8, 23, 127, Specials::Ieee},
    {STICKLE_FLOAT64, 11, 52, 1023, Specials::Ieee},
    {STICKLE_COMPLEX128, 11, 52, 1023, Specials::Ieee},
    {STICKLE_FLOAT16, 5, 10, 15, Specials::Ieee},
    {STICKLE_BFLOAT16, 8, 7, 127, Specials::Ieee},
    {STICKLE_FLOAT8_E5M2, 5, 2, 15, Specials::Ieee},
    {STICKLE_FLOAT8_E4M3FN, 4, 3, 7, Specials::NanIsAllOnes},
    {STICKLE_FLOAT8_E8M0FNU, 8, 0, 127, Specials::NanIsAllOnes},
    {STICKLE_FLOAT8_E4M3FNUZ, 4, 3, 8, Specials::NanIsNegativeZero},
    {STICKLE_FLOAT8_E5M2FNUZ, 5, 2, 16, Specials::NanIsNegativeZero},
    {STICKLE_FLOAT6_E2M3FN, 2, 3, 1, Specials::None},
    {STICKLE_FLOAT6_E3M2FN, 3, 2, 3, Specials::None},
    {STICKLE_FLOAT4_E2M1FN, 2, 1, 1, Specials::None},
};

const FloatFormat *findFloatFormat(const ElementType &type) {
  const auto *format = std::ranges::find(kFloatFormats, type.code, &FloatFormat::type);
  return format == std::end(kFloatFormats) ? nullptr : format;
}

static_assert(std::ranges::all_of(kElementTypes, [](const ElementType &type) {
  return std::ranges::count(kFloatFormats, type.code, &FloatFormat::type) == type.isFloat();
}));

uint64_t lowBits(int count) { return count < 64 ? (uint64_t{1} << count) - 1 : UINT64_MAX; }

double decodeFloat(uint64_t bits, const FloatFormat &format) {
  int magnitudeBits = format.exponentBits + format.fractionBits;
  uint64_t magnitude = bits & lowBits(magnitudeBits),
           fraction = bits & lowBits(format.fractionBits);
  int exponent = static_cast<int>(magnitude >> format.fractionBits);
  double sign = bits >> magnitudeBits & 1 ? -1 : 1;
  if (format.specials == Specials::Ieee && exponent == lowBits(format.exponentBits))
    return fraction ? NAN : sign * INFINITY;
  if ((format.specials == Specials::NanIsAllOnes && magnitude == lowBits(magnitudeBits)) ||
      (format.specials == Specials::NanIsNegativeZero && sign < 0 && magnitude == 0))
    return NAN;
  bool denormal = exponent == 0 && format.fractionBits > 0;
  uint64_t significand = fraction | uint64_t{!denormal} << format.fractionBits;
  return sign * std::ldexp(significand, exponent + denormal - format.bias - format.fractionBits);
}

/// Where the least significant `count` bytes of `word` lie.
char *lowBytes(uint64_t &word, int64_t count) {
  return reinterpret_cast<char *>(&word) +
         (std::endian::native == std::endian::big ? 8 - count : 0);
}

} // namespace

std::vector<double> toNumbers(const Tensor &tensor) {
  const FloatFormat *format = findFloatFormat(*tensor.type);
  int64_t numberBytes = tensor.type->numberBytes();
  int unusedBits = 64 - tensor.type->bits;
  bool isSigned = tensor.type->kind == NumberKind::Signed;
  std::vector<double> numbers(tensor.data.size() / numberBytes);
  for (size_t index = 0; index < numbers.size(); ++index) {
    uint64_t bits = 0;
    memcpy(lowBytes(bits, numberBytes), &tensor.data[index * numberBytes], numberBytes);
    if (format)
      numbers[index] = decodeFloat(bits, *format);
    else if (isSigned)
      numbers[index] = static_cast<int64_t>(bits << unusedBits) >> unusedBits;
    else
      numbers[index] = bits << unusedBits >> unusedBits;
  }
  return numbers;
}

void fillAtRandom(Tensor &tensor, std::mt19937_64 &random) {
  if (tensor.holdsStrings()) {
    for (int64_t count = countElements(tensor.shape); count > 0; --count)
      tensor.appendString(std::to_string(random() % 1'000'000));
    return;
  }
  const FloatFormat *format = findFloatFormat(*tensor.type);
  int64_t numberBytes = tensor.type->numberBytes();
  tensor.data.resize(countElements(tensor.shape) * tensor.type->bytes);
  for (size_t offset = 0; offset < tensor.data.size(); offset += numberBytes) {
    uint64_t bits = random() & 1;
    if (format) {
      bits = bits << format->exponentBits | (format->bias - (random() & 1));
      bits = bits << format->fractionBits | (random() & lowBits(format->fractionBits));
    }
    memcpy(&tensor.data[offset], lowBytes(bits, numberBytes), numberBytes);
  }
}

void fillWithIntegers(Tensor &tensor, const std::function<int64_t(int64_t)> &numberAt) {
  int64_t width = tensor.type->bytes;
  tensor.data.resize(countElements(tensor.shape) * width);
  for (int64_t position = 0; position < tensor.size(); ++position) {
    uint64_t bits = numberAt(position);
    memcpy(&tensor.data[position * width], lowBytes(bits, width), width);
  }
}

} // namespace stickle::tensorio
