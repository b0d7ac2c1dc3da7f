// Composes messages and tables, and keeps the text that comes from a model harmless.
#pragma once

#include <functional>
#include <sstream>
#include <utility>
#include <vector>

namespace stickle {

/// As a function, it would be ambiguous with nlohmann's whenever a part is JSON.
// NOLINTNEXTLINE(readability-identifier-naming)
inline constexpr auto concat = [](const auto &...parts) {
  std::ostringstream text;
  text.precision(4);
  (text << ... << parts);
  return text.str();
};

/// "a, b, c"
template <typename Range, typename Spell = std::identity>
std::string join(const Range &parts, Spell spell = {}) {
  std::string text;
  for (const char *separator = ""; const auto &part : parts)
    text += concat(std::exchange(separator, ", "), spell(part));
  return text;
}

/// Replaces control characters, so that a model's names cannot move the cursor or start a line.
std::string printable(std::string_view text);

/// "1 node", "3 nodes"
std::string counted(int64_t count, std::string_view noun);

/// "97.3%"
std::string percent(double part, double whole);

/// "; did you mean 'x'?" if one of `known` is close to `given`, and otherwise nothing.
std::string suggest(std::string_view given, const std::vector<std::string> &known);

/// Lines of aligned columns. `alignment` has an 'l' or an 'r' for each.
std::string formatTable(const std::vector<std::vector<std::string>> &rows,
                        std::string_view alignment);

} // namespace stickle
