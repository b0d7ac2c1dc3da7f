#include "Comparison.h"

#include "Terminal.h"
#include "lib/check/Distance.h"
#include "lib/tensorio/ElementValues.h"

#include <cstring>
#include <iomanip>
#include <ranges>

namespace stickle::cli {
namespace {

using namespace tensorio;

constexpr int64_t kMaxListedRows = 10;

/// A tensor's strings or numbers. A complex element is two numbers.
struct Values {
  explicit Values(const Tensor &tensor) : tensor(tensor), numbers(toNumbers(tensor)) {}

  /// Doubles cannot tell these apart.
  bool holdsWideIntegers() const { return !tensor.type->isFloat() && tensor.type->bytes == 8; }

  uint64_t bitsAt(int64_t index) const {
    uint64_t bits = 0;
    memcpy(&bits, &tensor.data[index * sizeof bits], sizeof bits);
    return bits;
  }

  std::string spell(int64_t index) const {
    if (tensor.holdsStrings())
      return concat('\'', abbreviate(tensor.stringAt(index)), '\'');
    if (!holdsWideIntegers())
      return concat(std::setprecision(tensor.type->isFloat() ? 9 : 10), numbers[index]);
    return numbers[index] < 0 ? concat(static_cast<int64_t>(bitsAt(index))) : concat(bitsAt(index));
  }

  /// Of the finite numbers.
  double meanMagnitude() const {
    long double sum = 0, count = 0;
    for (double number : numbers) {
      if (std::isfinite(number)) {
        sum += std::abs(number);
        ++count;
      }
    }
    return count > 0 ? static_cast<double>(sum / count) : 0;
  }

  const Tensor &tensor;
  std::vector<double> numbers;
};

bool areEqual(const Values &actual, const Values &expected, int64_t index) {
  if (actual.tensor.holdsStrings())
    return actual.tensor.stringAt(index) == expected.tensor.stringAt(index);
  if (actual.holdsWideIntegers() && expected.holdsWideIntegers() &&
      actual.bitsAt(index) != expected.bitsAt(index))
    return false;
  double got = actual.numbers[index], wanted = expected.numbers[index];
  return got == wanted || (std::isnan(got) && std::isnan(wanted));
}

std::vector<int64_t> withoutTrailingOnes(std::vector<int64_t> shape) {
  while (!shape.empty() && shape.back() == 1)
    shape.pop_back();
  return shape;
}

bool areComparable(const Tensor &actual, const Tensor &expected) {
  auto isComplex = [](const Tensor &tensor) {
    return tensor.type->numberBytes() != tensor.type->bytes;
  };
  return withoutTrailingOnes(actual.shape) == withoutTrailingOnes(expected.shape) &&
         actual.holdsStrings() == expected.holdsStrings() &&
         isComplex(actual) == isComplex(expected) && expected.type->kind != NumberKind::Raw;
}

Verdict reportTypes(const Tensor &actual, const Tensor &expected) {
  return {false, concat(actual.describeType(), ", expected ", expected.describeType())};
}

} // namespace

Verdict compareWhole(const Tensor &actual, const Tensor &expected, double maxRelativeError) {
  if (actual.describeType() != expected.describeType())
    return reportTypes(actual, expected);
  if (!actual.type->isFloat()) {
    bool equal = compareRows(actual, expected, 0).passed;
    return {equal, equal ? "equal" : "not equal"};
  }
  check::Distance<long double> distance;
  distance.add<double>(toNumbers(expected), toNumbers(actual));
  double error = distance.relativeError();
  return {error <= maxRelativeError, concat("relative error ", std::setprecision(2), error)};
}

Verdict compareRows(const Tensor &actual, const Tensor &expected, double maxRelativeError) {
  if (!areComparable(actual, expected))
    return reportTypes(actual, expected);
  Values got(actual), wanted(expected);
  bool mayRound = actual.type->isFloat() && expected.type->isFloat();
  // A sum that cancels to nearly zero still has the rounding errors of its terms.
  double leastScale = wanted.meanMagnitude();
  auto errorAt = [&](int64_t index) -> double {
    if (areEqual(got, wanted, index))
      return 0;
    double error = std::abs(got.numbers[index] - wanted.numbers[index]) /
                   std::max(std::abs(wanted.numbers[index]), leastScale);
    return mayRound && !std::isnan(error) ? error : INFINITY;
  };

  int64_t rows = actual.shape.empty() ? 1 : actual.shape.front(), differing = 0;
  int64_t width = rows ? std::ssize(got.numbers) / rows : 0;
  double largest = 0;
  std::vector<std::vector<std::string>> table{{"row", "column", actual.name, "expected"}};
  for (int64_t row = 0; row < rows && width > 0; ++row) {
    auto indices = std::views::iota(row * width, (row + 1) * width);
    int64_t worst = std::ranges::max(indices, {}, errorAt);
    largest = std::max(largest, errorAt(worst));
    bool agrees = std::isfinite(errorAt(worst)) && errorAt(worst) <= maxRelativeError;
    if (!agrees && ++differing <= kMaxListedRows)
      table.push_back({concat(row), concat(worst % width), got.spell(worst), wanted.spell(worst)});
  }

  std::string error =
      mayRound ? concat("; largest relative error ", std::setprecision(2), largest) : "";
  if (differing == 0)
    return {true, concat("no difference in ", counted(rows, "row"), error)};
  std::string listing = formatTable(table, "rrll");
  if (differing > kMaxListedRows)
    listing += concat("and ", counted(differing - kMaxListedRows, "more row"), '\n');
  return {false, concat("differs in ", differing, " of ", counted(rows, "row"), error), listing};
}

} // namespace stickle::cli
