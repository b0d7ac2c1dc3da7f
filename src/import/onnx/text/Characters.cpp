#include "import/onnx/text/Characters.h"

#include "runtime/Utf8.h"

#include "llvm/Support/Unicode.h"

#include <utf8proc.h>

namespace stickle::onnx {
namespace {

using Range = CharacterSet::Range;

/// Only the first two planes have letters with a case.
constexpr int32_t kCasedCharactersEnd = 0x2'0000;

CaseMapping tabulate(function_ref<int32_t(int32_t)> change) {
  CaseMapping mapping;
  for (int32_t code : llvm::seq(kCasedCharactersEnd)) {
    if (int32_t changed = change(code); changed != code) {
      mapping.before.push_back(code);
      mapping.after.push_back(changed);
    }
  }
  return mapping;
}

/// The runs of characters that have one category.
std::vector<std::pair<Range, StringRef>> listCategories() {
  std::vector<std::pair<Range, StringRef>> runs;
  for (char32_t code = 0; code <= utf8::kLastCodePoint; ++code) {
    StringRef category = utf8proc_category_string(static_cast<int32_t>(code));
    if (runs.empty() || runs.back().second != category)
      runs.emplace_back(Range{code}, category);
    runs.back().first.last = code;
  }
  return runs;
}

/// `set`, and each of `to` whose partner in `from` is in it.
CharacterSet withPartners(const CharacterSet &set, ArrayRef<int32_t> from, ArrayRef<int32_t> to) {
  std::vector<Range> ranges = set.ranges();
  for (auto [own, partner] : llvm::zip_equal(from, to))
    if (set.contains(own))
      ranges.push_back({char32_t(partner), char32_t(partner)});
  return CharacterSet(std::move(ranges));
}

} // namespace

CharacterSet::CharacterSet(std::vector<Range> parts) {
  std::ranges::sort(parts);
  for (Range part : parts) {
    if (!sorted.empty() && part.first <= sorted.back().last + 1)
      sorted.back().last = std::max(sorted.back().last, part.last);
    else
      sorted.push_back(part);
  }
}

CharacterSet CharacterSet::ofAscii(StringRef ends) {
  std::vector<Range> ranges;
  for (; !ends.empty(); ends = ends.drop_front(2))
    ranges.push_back({char32_t(ends[0]), char32_t(ends[1])});
  return CharacterSet(std::move(ranges));
}

std::optional<CharacterSet> CharacterSet::ofCategory(StringRef name) {
  static const auto kRuns = listCategories();
  std::vector<Range> ranges;
  // "Cn" is for the characters that have no category yet.
  for (auto [range, category] : kRuns)
    if (!name.empty() && category.starts_with(name) && category != "Cn")
      ranges.push_back(range);
  return ranges.empty() ? std::nullopt : std::optional(CharacterSet(std::move(ranges)));
}

bool CharacterSet::contains(char32_t code) const {
  auto range = std::ranges::lower_bound(sorted, code, {}, &Range::last);
  return range != sorted.end() && range->first <= code;
}

CharacterSet CharacterSet::complement() const {
  CharacterSet gaps;
  char32_t next = 0;
  for (Range range : sorted) {
    if (next < range.first)
      gaps.sorted.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= utf8::kLastCodePoint)
    gaps.sorted.push_back({next, utf8::kLastCodePoint});
  return gaps;
}

CharacterSet CharacterSet::inAnyCase() const {
  static const CaseMapping kFolding = tabulate(llvm::sys::unicode::foldCharSimple);
  return withPartners(withPartners(*this, kFolding.before, kFolding.after), kFolding.after,
                      kFolding.before);
}

const CaseMapping &CaseMapping::to(LetterCase wanted) {
  static const CaseMapping kLower = tabulate(utf8proc_tolower);
  // utf8proc departs from Unicode's table here, which gives 'ß' no capital of one character.
  static const CaseMapping kUpper =
      tabulate([](int32_t code) { return code == U'ß' ? code : utf8proc_toupper(code); });
  return wanted == LetterCase::Lower ? kLower : kUpper;
}

std::string CaseMapping::apply(StringRef text) const {
  std::string changed(utf8::kMaxBytes * text.size(), 0);
  char *end = changed.data();
  for (const char *next = text.begin(); next != text.end();) {
    auto code = static_cast<int32_t>(utf8::decode(next));
    auto found = std::ranges::lower_bound(before, code);
    utf8::encode(found != before.end() && *found == code ? after[found - before.begin()] : code,
                 end);
  }
  return {changed.data(), end};
}

} // namespace stickle::onnx
