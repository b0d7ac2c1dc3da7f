// Reads RE2's syntax by recursive descent.
#include "import/Limits.h"
#include "import/Refusal.h"
#include "import/onnx/text/Regex.h"
#include "runtime/Utf8.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>

namespace stickle::onnx {
namespace {

using namespace std::string_view_literals;

constexpr size_t kMaxPatternBytes = 50'000;
/// RE2's own limit.
constexpr int kMaxRepetitions = 1000;

/// As CharacterSet::ofAscii takes them.
const std::map<StringRef, StringRef> kNamedClasses = {
    {"alnum", "09AZaz"},   {"alpha", "AZaz"},   {"ascii", "\0\x7f"sv},
    {"blank", "\t\t  "},   {"digit", "09"},     {"cntrl", "\0\x1f\x7f\x7f"sv},
    {"graph", "!~"},       {"lower", "az"},     {"print", " ~"},
    {"punct", "!/:@[`{~"}, {"space", "\t\r  "}, {"upper", "AZ"},
    {"word", "09AZaz__"},  {"xdigit", "09AFaf"}};
const std::map<char, StringRef> kLetterClasses = {
    {'d', "09"}, {'s', "\t\n\f\r  "}, {'w', "09AZaz__"}};

class Parser {
public:
  explicit Parser(StringRef pattern) : rest(pattern) {}

  Regex whole() {
    Regex regex = choice();
    if (!rest.empty())
      refuse("it has a ')' too many");
    return regex;
  }

private:
  struct Flags {
    bool ignoresCase = false, hasLines = false, dotMatchesNewline = false;
  };

  Regex choice() {
    Regex options{Regex::Choice};
    do
      options.parts.push_back(row());
    while (rest.consume_front("|"));
    return options;
  }

  Regex row() {
    std::vector<Regex> parts;
    while (!rest.empty() && rest[0] != '|' && rest[0] != ')') {
      StringRef start = rest;
      std::optional<Regex> repeated = repetition();
      if (!repeated) {
        appendAtoms(parts);
        continue;
      }
      if (parts.empty() || parts.back().kind == Regex::Repetition)
        refuse("'{0}' has nothing to repeat", since(start));
      repeated->parts.push_back(std::move(parts.back()));
      parts.back() = std::move(*repeated);
    }
    return {.parts = std::move(parts)};
  }

  /// Its part is left to the caller.
  std::optional<Regex> repetition() {
    Regex repeated{.kind = Regex::Repetition, .most = Regex::kUnbounded};
    if (rest.consume_front("+"))
      repeated.least = 1;
    else if (rest.consume_front("?"))
      repeated.most = 1;
    else if (!rest.consume_front("*") && !counts(repeated))
      return std::nullopt;
    rest.consume_front("?");
    return repeated;
  }

  /// Reads `{2}`, `{2,}` or `{2,5}`. Any other brace is a plain character.
  bool counts(Regex &repeated) {
    StringRef start = rest, text = rest;
    auto number = [&](int &count) {
      StringRef digits = text.take_while(llvm::isDigit);
      text = text.drop_front(digits.size());
      return !digits.getAsInteger(10, count) && (digits == "0" || digits[0] != '0');
    };
    if (!text.consume_front("{") || !number(repeated.least))
      return false;
    if (!text.consume_front(","))
      repeated.most = repeated.least;
    else if (!text.starts_with("}") && !number(repeated.most))
      return false;
    if (!text.consume_front("}"))
      return false;
    rest = text;
    int greatest = repeated.most == Regex::kUnbounded ? repeated.least : repeated.most;
    if (greatest < repeated.least || greatest > kMaxRepetitions)
      refuse("the counts in '{0}' must rise, to at most {1}", since(start), kMaxRepetitions);
    return true;
  }

  /// Quoted text is several atoms, and a change of flags is none.
  void appendAtoms(std::vector<Regex> &parts) {
    if (rest.consume_front("\\Q")) {
      while (!rest.empty() && !rest.consume_front("\\E"))
        parts.push_back(literal(character()));
    } else if (!rest.consume_front("(")) {
      parts.push_back(atom());
    } else if (std::optional<Regex> inner = group()) {
      parts.push_back(std::move(*inner));
    }
  }

  std::optional<Regex> group() {
    Flags outer = flags;
    if (rest.starts_with("?=") || rest.starts_with("?!") || rest.starts_with("?<=") ||
        rest.starts_with("?<!"))
      refuse("looking ahead or behind is not part of RE2's syntax");
    if (rest.consume_front("?P<") || rest.consume_front("?<"))
      until(">");
    else if (rest.consume_front("?") && changeFlags() == ')')
      return std::nullopt;
    llvm::SaveAndRestore nested(depth, depth + 1);
    if (depth > kMaxNesting)
      refuse("its groups nest more than {0} deep", kMaxNesting);
    Regex inner = choice();
    if (!rest.consume_front(")"))
      refuse("it lacks a ')'");
    flags = outer;
    return inner;
  }

  /// Gives the ':' or ')' that ends them.
  char32_t changeFlags() {
    StringRef start = rest;
    for (bool isSet = true;;) {
      char32_t letter = character();
      if (letter == ':' || letter == ')')
        return letter;
      if (letter == 'i')
        flags.ignoresCase = isSet;
      else if (letter == 'm')
        flags.hasLines = isSet;
      else if (letter == 's')
        flags.dotMatchesNewline = isSet;
      else if (letter == '-' && isSet)
        isSet = false;
      else if (letter != 'U')
        refuse("'(?{0}' is not part of RE2's syntax", since(start));
    }
  }

  Regex atom() {
    const std::pair<StringRef, Regex::Kind> places[] = {
        {"^", flags.hasLines ? Regex::LineStart : Regex::TextStart},
        {"$", flags.hasLines ? Regex::LineEnd : Regex::TextEnd},
        {"\\A", Regex::TextStart},
        {"\\z", Regex::TextEnd},
        {"\\b", Regex::WordBoundary},
        {"\\B", Regex::NoWordBoundary}};
    for (auto [spelling, kind] : places)
      if (rest.consume_front(spelling))
        return {kind};
    if (rest.consume_front("."))
      return {Regex::Character,
              CharacterSet::ofAscii(flags.dotMatchesNewline ? "" : "\n\n").complement()};
    if (rest.consume_front("["))
      return {Regex::Character, brackets()};
    if (std::optional<CharacterSet> named = escapedClass())
      return {Regex::Character, std::move(*named)};
    return literal(escapedCharacter());
  }

  Regex literal(char32_t code) const {
    return {Regex::Character, finish(CharacterSet({{code, code}}))};
  }

  /// Case is ignored first, so `(?i)[^a]` matches neither 'a' nor 'A'.
  CharacterSet finish(const CharacterSet &set, bool isNegated = false) const {
    CharacterSet cased = flags.ignoresCase ? set.inAnyCase() : set;
    return isNegated ? cased.complement() : cased;
  }

  CharacterSet brackets() {
    bool isNegated = rest.consume_front("^");
    std::vector<CharacterSet::Range> ranges;
    // A ']' that comes first is a plain character.
    do {
      if (std::optional<CharacterSet> named =
              rest.starts_with("[:") ? namedClass() : escapedClass()) {
        llvm::append_range(ranges, named->ranges());
        continue;
      }
      StringRef start = rest;
      char32_t first = escapedCharacter();
      char32_t last =
          !rest.starts_with("-]") && rest.consume_front("-") ? escapedCharacter() : first;
      if (last < first)
        refuse("the range '{0}' runs backwards", since(start));
      ranges.push_back({first, last});
    } while (!rest.consume_front("]"));
    return finish(CharacterSet(std::move(ranges)), isNegated);
  }

  /// As in `[:alpha:]`.
  std::optional<CharacterSet> namedClass() {
    if (!rest.drop_front(2).contains(":]"))
      return std::nullopt;
    rest = rest.drop_front(2);
    bool isNegated = rest.consume_front("^");
    StringRef name = until(":]");
    if (!kNamedClasses.contains(name))
      refuse("there is no class '[:{0}:]'", name);
    return finish(CharacterSet::ofAscii(kNamedClasses.at(name)), isNegated);
  }

  /// As in `\d` and `\p{Lu}`.
  std::optional<CharacterSet> escapedClass() {
    char letter = rest.size() >= 2 && rest[0] == '\\' ? llvm::toLower(rest[1]) : '\0';
    if (letter != 'p' && !kLetterClasses.contains(letter))
      return std::nullopt;
    StringRef start = rest;
    bool isNegated = llvm::isUpper(rest[1]);
    rest = rest.drop_front(2);
    if (letter != 'p')
      return finish(CharacterSet::ofAscii(kLetterClasses.at(letter)), isNegated);
    StringRef name = rest;
    name = character() == '{' ? until("}") : since(name);
    isNegated ^= name.consume_front("^");
    std::optional<CharacterSet> set =
        name == "Any" ? CharacterSet().complement() : CharacterSet::ofCategory(name);
    if (!set)
      refuse("'{0}' is not supported; general categories such as '\\p{{Lu}' are", since(start));
    return finish(*set, isNegated);
  }

  char32_t escapedCharacter() {
    StringRef start = rest;
    if (!rest.consume_front("\\"))
      return character();
    auto isOctal = [](char digit) { return digit >= '0' && digit <= '7'; };
    StringRef octal = rest.take_front(3).take_while(isOctal);
    uint32_t code = 0;
    if ((octal == "0" || octal.size() > 1) && !octal.getAsInteger(8, code)) {
      rest = rest.drop_front(octal.size());
      return code;
    }
    char32_t letter = character();
    if (letter == 'x')
      return hexadecimal(start);
    if (letter < 0x80 && !llvm::isAlnum(char(letter)))
      return letter;
    if (size_t place = U"afnrtv"sv.find(letter); place != StringRef::npos)
      return U"\a\f\n\r\t\v"[place];
    if (letter == 'C')
      refuse("'\\C', which matches one byte of a character, is not supported");
    refuse("'{0}' is not part of RE2's syntax", since(start));
  }

  char32_t hexadecimal(StringRef start) {
    StringRef digits = rest;
    if (character() == '{') {
      digits = until("}");
    } else {
      character();
      digits = since(digits);
    }
    uint32_t code = 0;
    if (digits.getAsInteger(16, code) || code > utf8::kLastCodePoint)
      refuse("'{0}' is no character", since(start));
    return code;
  }

  char32_t character() {
    if (rest.empty())
      refuse("it ends too early");
    const char *next = rest.begin();
    char32_t code = utf8::decode(next);
    rest = rest.drop_front(next - rest.begin());
    return code;
  }

  StringRef until(StringRef end) {
    if (!rest.contains(end))
      refuse("it lacks a '{0}'", end);
    StringRef inner;
    std::tie(inner, rest) = rest.split(end);
    return inner;
  }

  /// What was read since `rest` was `start`.
  StringRef since(StringRef start) const { return start.drop_back(rest.size()); }

  StringRef rest;
  Flags flags;
  unsigned depth = 0;
};

} // namespace

Regex parseRegex(StringRef pattern) {
  if (pattern.size() > kMaxPatternBytes)
    refuse("it is longer than {0} bytes", kMaxPatternBytes);
  if (!utf8::isValid(pattern))
    refuse("it is not UTF-8");
  return Parser(pattern).whole();
}

} // namespace stickle::onnx
