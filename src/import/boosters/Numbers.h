// Numbers as the boosters' files write them.
#pragma once

#include "import/Refusal.h"

#include <charconv>
#include <cmath>

namespace stickle::boosters {

/// The numbers in `text`, among any of `separators`. `name` is the field's, for the error.
inline std::vector<double> parseNumbers(StringRef text, StringRef separators, StringRef name) {
  std::vector<double> numbers;
  while (!(text = text.ltrim(separators)).empty()) {
    StringRef word = text.take_front(text.find_first_of(separators));
    auto [end, error] = std::from_chars(word.begin(), word.end(), numbers.emplace_back());
    if (error != std::errc() || end != word.end())
      refuse("'{0}' holds '{1}', which is no number", name, word.take_front(40));
    text = text.drop_front(word.size());
  }
  return numbers;
}

/// Refuses a number that is not whole, or not from `least` to `most`.
inline int64_t expectWithin(double number, int64_t least, int64_t most, StringRef name) {
  if (!(number >= double(least) && number <= double(most)) || number != std::floor(number))
    refuse("'{0}' holds {1}, but needs a whole number from {2} to {3}", name,
           llvm::format("%.15g", number), least, most);
  return int64_t(number);
}

inline void expectLength(size_t length, size_t needed, StringRef name) {
  if (length != needed)
    refuse("'{0}' has {1} entries, but needs {2}", name, length, needed);
}

} // namespace stickle::boosters
