// Sets of characters, and what Unicode says about them. Libraries get this as tables, so their
// results depend neither on a locale nor on the machine that runs them.
#pragma once

#include "Mlir.h"

#include <optional>
#include <vector>

namespace stickle::onnx {

class CharacterSet {
public:
  /// From `first` to `last`, both included.
  struct Range {
    char32_t first, last;
    auto operator<=>(const Range &) const = default;
  };

  CharacterSet() = default;
  /// The ranges may overlap, and come in any order.
  explicit CharacterSet(std::vector<Range> parts);
  /// Each two characters of `ends` are a range, as in "azAZ".
  static CharacterSet ofAscii(StringRef ends);
  /// A general category such as "Lu", or all those of one letter.
  static std::optional<CharacterSet> ofCategory(StringRef name);

  /// Sorted, with gaps between them.
  const std::vector<Range> &ranges() const { return sorted; }
  bool contains(char32_t code) const;
  CharacterSet complement() const;
  /// Adds each character that differs only in case from one of the set.
  CharacterSet inAnyCase() const;
  auto operator<=>(const CharacterSet &) const = default;

private:
  std::vector<Range> sorted;
};

enum class LetterCase { Lower, Upper };

/// The characters that change with their case, in order, and the one that each becomes.
struct CaseMapping {
  static const CaseMapping &to(LetterCase wanted);
  /// `text` is valid UTF-8.
  std::string apply(StringRef text) const;

  std::vector<int32_t> before, after;
};

} // namespace stickle::onnx
