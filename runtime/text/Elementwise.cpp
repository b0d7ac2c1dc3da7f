// Compares, joins and rewrites whole strings.
#include "runtime/Utf8.h"
#include "runtime/model/Call.h"
#include "runtime/text/Calls.h"

#include <numeric>

namespace stickle::runtime {
namespace {

class Replacements {
public:
  Replacements(std::span<const int32_t> from, const int32_t *to) : from(from), to(to) {
    std::iota(ascii.begin(), ascii.end(), 0);
    for (size_t pair = 0; pair < from.size() && from[pair] < std::ssize(ascii); ++pair)
      ascii[from[pair]] = to[pair];
  }

  /// Visits what each character of `text` becomes.
  template <typename Visit> void forEach(std::string_view text, Visit visit) const {
    for (const char *next = text.begin(); next != text.end();)
      visit(replace(static_cast<int32_t>(utf8::decode(next))));
  }

private:
  char32_t replace(int32_t code) const {
    if (code < std::ssize(ascii))
      return ascii[code];
    auto found = std::ranges::lower_bound(from, code);
    return found != from.end() && *found == code ? to[found - from.begin()] : code;
  }

  std::span<const int32_t> from;
  const int32_t *to;
  std::array<int32_t, 128> ascii;
};

} // namespace

int32_t stickleEqualStrings(Call *call, const char *, int64_t count, const int64_t *left,
                            const int64_t *right, bool *areEqual) {
  const StringStore &store = call->workspace.strings;
  for (int64_t index = 0; index < count; ++index)
    areEqual[index] = store[left[index]] == store[right[index]];
  return STICKLE_OK;
}

int32_t stickleJoinStrings(Call *call, const char *, int64_t count, const int64_t *left,
                           const int64_t *right, int64_t *joined) {
  StringStore &store = call->workspace.strings;
  for (int64_t index = 0; index < count; ++index)
    joined[index] = store.addCopy(store[left[index]], store[right[index]]);
  return call->confirmStrings();
}

int32_t stickleRankStrings(Call *call, const char *, int64_t count, const int64_t *strings,
                           int64_t *scratch, int64_t *ranks) {
  auto textAt = [&](int64_t index) { return call->workspace.strings[strings[index]]; };
  std::span order(scratch, count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, textAt);
  for (int64_t place = 0, rank = 0; place < count; ++place) {
    rank += place > 0 && textAt(order[place]) != textAt(order[place - 1]);
    ranks[order[place]] = rank;
  }
  return STICKLE_OK;
}

int32_t stickleReplaceCharacters(Call *call, const char *, int64_t pairs, const int32_t *from,
                                 const int32_t *to, int64_t count, const int64_t *strings,
                                 int64_t *replaced) {
  StringStore &store = call->workspace.strings;
  Replacements replacements(std::span(from, pairs), to);
  for (int64_t index = 0; index < count; ++index) {
    std::string_view text = store[strings[index]];
    int64_t bytes = 0;
    replacements.forEach(text, [&](char32_t code) { bytes += utf8::encodedLength(code); });
    char *start = store.allocate(bytes), *end = start;
    if (!start)
      break;
    replacements.forEach(text, [&](char32_t code) { utf8::encode(code, end); });
    replaced[index] = store.add({start, end});
  }
  return call->confirmStrings();
}

} // namespace stickle::runtime
