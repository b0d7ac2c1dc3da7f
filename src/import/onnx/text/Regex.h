// Regular expressions in RE2's syntax, which is ONNX's.
#pragma once

#include "import/onnx/text/Characters.h"

namespace stickle::onnx {

/// What an expression matches. Its groups, and whether its repetitions are greedy, decide only how
/// it matches, which no operator asks.
struct Regex {
  enum Kind {
    Character,
    Row,
    Choice,
    Repetition,
    TextStart,
    TextEnd,
    LineStart,
    LineEnd,
    WordBoundary,
    NoWordBoundary,
  };
  static constexpr int kUnbounded = -1;

  Kind kind = Row;
  CharacterSet characters;
  /// A Repetition has one.
  std::vector<Regex> parts;
  int least = 0, most = 0;
};

/// Refuses what is not RE2's syntax, and names the few parts of it that are not supported.
Regex parseRegex(StringRef pattern);

/// The automaton of runtime/text/Automaton.h. Refuses a pattern for which that would be too large.
std::vector<int32_t> compileRegex(StringRef pattern);

} // namespace stickle::onnx
