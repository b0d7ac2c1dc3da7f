// Writes numbers as text and reads them back, whatever locale the process has chosen.
#include "runtime/model/Call.h"
#include "runtime/model/Message.h"
#include "runtime/text/Calls.h"

#include <bit>
#include <cctype>
#include <charconv>
#include <clocale>
#include <cmath>
#include <optional>
#include <utility>

namespace stickle::runtime {
namespace {

/// Puts this thread in the "C" locale for as long as it lives.
class PlainLocale {
public:
  PlainLocale() = default;
  PlainLocale(const PlainLocale &) = delete;
  ~PlainLocale() { freelocale(uselocale(callers)); }

private:
  /// glibc has this locale built in, so making it cannot fail.
  locale_t callers = uselocale(newlocale(LC_ALL_MASK, "C", nullptr));
};

/// The largest double has 309 digits before its point.
using Digits = std::array<char, 320>;

std::string_view format(uint64_t bits, Notation notation, Digits &digits) {
  auto print = [&](const char *pattern, auto number) {
    return std::string_view(digits.data(), snprintf(digits.data(), digits.size(), pattern, number));
  };
  if (notation == Notation::Signed)
    return print("%lld", static_cast<long long>(bits));
  if (notation == Notation::Unsigned)
    return print("%llu", static_cast<unsigned long long>(bits));
  auto real = std::bit_cast<double>(bits);
  if (notation == Notation::SixDecimals)
    return print("%f", real);
  if (std::isfinite(real))
    return print("%.8g", real);
  return std::isnan(real) ? "NaN" : real > 0 ? "INF" : "-INF";
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && isspace(static_cast<uint8_t>(text.front())))
    text.remove_prefix(1);
  while (!text.empty() && isspace(static_cast<uint8_t>(text.back())))
    text.remove_suffix(1);
  return text;
}

/// A zero byte follows `text`.
std::optional<double> parseReal(std::string_view text) {
  char *end = nullptr;
  double real = strtod(text.begin(), &end);
  return !text.empty() && end == text.end() ? std::optional(real) : std::nullopt;
}

/// A fraction is dropped. Digits alone do not go through a double, which would round them.
template <typename Integer> std::optional<uint64_t> parseInteger(std::string_view text) {
  Integer integer = 0;
  auto [end, error] = std::from_chars(text.begin() + text.starts_with('+'), text.end(), integer);
  std::optional<double> real = parseReal(text);
  if (!real || (end == text.end() && error != std::errc()))
    return std::nullopt;
  if (end == text.end())
    return integer;
  using Limits = std::numeric_limits<Integer>;
  double whole = std::trunc(*real);
  if (whole >= static_cast<double>(Limits::min()) && whole < static_cast<double>(Limits::max()))
    return static_cast<Integer>(whole);
  return std::nullopt;
}

std::optional<uint64_t> parse(std::string_view text, Notation notation) {
  if (notation == Notation::Signed)
    return parseInteger<int64_t>(text);
  if (notation == Notation::Unsigned)
    return parseInteger<uint64_t>(text);
  std::optional<double> real = parseReal(text);
  return real ? std::optional(std::bit_cast<uint64_t>(*real)) : std::nullopt;
}

bool fits(uint64_t number, Notation notation, int64_t bits) {
  // Adding half of the range moves a signed number's range to the unsigned one.
  if (notation == Notation::Signed)
    number += uint64_t(1) << (bits - 1);
  return std::cmp_less_equal(std::bit_width(number), bits);
}

} // namespace

int32_t stickleFormatNumbers(Call *call, const char *, Notation notation, int64_t count,
                             const uint64_t *numbers, int64_t *strings) {
  PlainLocale locale;
  Digits digits;
  for (int64_t index = 0; index < count; ++index)
    strings[index] = call->workspace.strings.addCopy(format(numbers[index], notation, digits));
  return call->confirmStrings();
}

int32_t stickleParseNumbers(Call *call, const char *node, Notation notation, int64_t bits,
                            int64_t count, const int64_t *strings, uint64_t *numbers) {
  PlainLocale locale;
  StringStore &store = call->workspace.strings;
  for (int64_t index = 0; index < count; ++index) {
    std::string_view text = store[store.addCopy(trim(store[strings[index]]), {"\0", 1})];
    if (store.isExhausted())
      break;
    text.remove_suffix(1);
    std::optional<uint64_t> number = parse(text, notation);
    bool wantsInteger = notation == Notation::Signed || notation == Notation::Unsigned;
    if (!number || (wantsInteger && !fits(*number, notation, bits))) {
      Message message(call->message);
      message << Name{node} << ": string " << index << ", '" << Name{text.begin()}
              << "', is no number";
      if (wantsInteger)
        message << " in the range of " << (notation == Notation::Signed ? "int" : "uint") << bits;
      return STICKLE_ERROR_INPUT;
    }
    numbers[index] = *number;
  }
  return call->confirmStrings();
}

} // namespace stickle::runtime
