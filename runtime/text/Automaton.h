// A regular expression as a deterministic automaton, which the compiler writes as a list of int32.
// Characters that the expression cannot tell apart are one class. The list holds, in this order:
//
//   the number of ranges beyond ASCII, of classes, and of states
//   the state to start in, for each Neighbour that may come before a match
//   the class of each ASCII character
//   the first character of each range, and then the class of each
//   a row for each state, with a Step for each class
//
// A state is known by where its row starts. From state 0 nothing matches any more.
#pragma once

#include <cstdint>

namespace stickle::runtime::automaton {

/// All that `^`, `$` and `\b` can tell about the character on one side of a place.
enum Neighbour { Edge, Newline, WordCharacter, OtherCharacter, NeighbourCount };

constexpr Neighbour neighbourOf(char32_t code) {
  bool isLetter = (code | 0x20) >= 'a' && (code | 0x20) <= 'z';
  if (isLetter || (code >= '0' && code <= '9') || code == '_')
    return WordCharacter;
  return code == '\n' ? Newline : OtherCharacter;
}

inline constexpr int32_t kAsciiCount = 128;
inline constexpr int32_t kClassCountOffset = 1, kStateCountOffset = 2, kStartsOffset = 3,
                         kAsciiOffset = kStartsOffset + NeighbourCount,
                         kRangesOffset = kAsciiOffset + kAsciiCount;
/// The class of the end of the text.
inline constexpr int32_t kEndClass = 0;

struct Step {
  int32_t nextState;
  /// Whether a match ends just before the character.
  bool endsMatch;

  constexpr int32_t pack() const { return nextState << 1 | endsMatch; }
  static constexpr Step unpack(int32_t entry) { return {entry >> 1, (entry & 1) != 0}; }
};

} // namespace stickle::runtime::automaton
