#include "lib/support/Text.h"

#include <algorithm>
#include <iomanip>
#include <numeric>

namespace stickle {
namespace {

size_t editDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column < row.size(); ++column) {
      size_t replaced = diagonal + (tolower(letter) != tolower(to[column - 1]));
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

size_t countCharacters(const std::string &utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

} // namespace

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](unsigned char byte) { return iscntrl(byte); }, '?');
  return result;
}

std::string counted(int64_t count, std::string_view noun) {
  return concat(count, ' ', noun, count == 1 ? "" : "s");
}

std::string percent(double part, double whole) {
  return concat(std::fixed, std::setprecision(1), whole > 0 ? 100 * part / whole : 0, '%');
}

std::string suggest(std::string_view given, const std::vector<std::string> &known) {
  auto distance = [&](const std::string &name) { return editDistance(given, name); };
  auto closest = std::ranges::min_element(known, {}, distance);
  if (closest == known.end() || distance(*closest) > (given.size() + 2) / 3)
    return "";
  return "; did you mean '" + *closest + "'?";
}

std::string formatTable(const std::vector<std::vector<std::string>> &rows,
                        std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const auto &row : rows)
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], countCharacters(row[column]));
  std::string table;
  for (const auto &row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      std::string padding(widths[column] - countCharacters(row[column]), ' ');
      line += (alignment[column] == 'l' ? row[column] + padding : padding + row[column]) + "  ";
    }
    table += printable(line.substr(0, line.find_last_not_of(' ') + 1)) + '\n';
  }
  return table;
}

} // namespace stickle
