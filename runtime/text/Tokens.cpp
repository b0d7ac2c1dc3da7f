// Matches regular expressions, and cuts strings into pieces.
#include "runtime/Utf8.h"
#include "runtime/model/Call.h"
#include "runtime/text/Automaton.h"
#include "runtime/text/Calls.h"

#include <bit>
#include <utility>

namespace stickle::runtime {
namespace {

using namespace automaton;

class Automaton {
public:
  explicit Automaton(const int32_t *list)
      : list(list), ranges(list + kRangesOffset, *list),
        rangeClasses(ranges.data() + ranges.size()), steps(rangeClasses + ranges.size()) {}

  size_t stateCount() const { return list[kStateCountOffset]; }
  size_t numberOf(int32_t state) const { return state / list[kClassCountOffset]; }
  int32_t startAfter(Neighbour before) const { return list[kStartsOffset + before]; }
  Step step(int32_t state, int32_t kind) const { return Step::unpack(steps[state + kind]); }

  /// The class of the next character, which it moves past.
  int32_t readClass(const char *&next) const {
    auto code = static_cast<int32_t>(utf8::decode(next));
    if (code < kAsciiCount)
      return list[kAsciiOffset + code];
    return rangeClasses[std::ranges::upper_bound(ranges, code) - ranges.begin() - 1];
  }

private:
  const int32_t *list;
  std::span<const int32_t> ranges;
  const int32_t *rangeClasses, *steps;
};

/// The states in which attempts have passed each milestone of a text. Milestones are so far apart
/// that this takes about a byte for each byte of the text.
class Trail {
public:
  Trail(const Automaton &automaton, size_t textBytes)
      : automaton(automaton), rowBytes(automaton.stateCount() / 8 + 1),
        spacing(std::bit_ceil(std::max<size_t>(rowBytes, 32))), textBytes(textBytes) {}

  /// Most attempts are short, and need leave no trail.
  size_t firstMilestone(size_t start) const { return (start & -spacing) + 2 * spacing; }

  /// Says whether an attempt has been at `milestone` in this state before, and moves to the next.
  bool pass(size_t &milestone, int32_t state) {
    size_t row = std::exchange(milestone, milestone + spacing) / spacing;
    // Without the memory, the search is only slower.
    if (!marks.growTo((textBytes / spacing + 1) * rowBytes))
      return false;
    size_t number = automaton.numberOf(state);
    uint8_t &byte = marks[row * rowBytes + number / 8], bit = 1 << number % 8;
    return std::exchange(byte, byte | bit) & bit;
  }

private:
  const Automaton &automaton;
  size_t rowBytes, spacing, textBytes;
  HeapArray<uint8_t> marks;
};

/// Tries a pattern at one place after another. A pattern such as `a*b` would read a run of 'a'
/// again from each of them, so an attempt stops on meeting the trail of an earlier one. It can find
/// nothing of use further on: a match that ended there was either skipped or too short.
class Scanner {
public:
  Scanner(const Automaton &automaton, std::string_view text)
      : automaton(automaton), text(text), trail(automaton, text.size()) {}

  size_t place() const { return here - text.begin(); }
  bool isAtEnd() const { return here == text.end(); }

  /// The length in bytes of the longest match that starts here, or -1.
  int64_t findLongest() {
    int64_t longest = -1;
    size_t milestone = trail.firstMilestone(place());
    const char *reached = here;
    for (int32_t state = startState(); state != 0;) {
      if (std::cmp_greater_equal(reached - text.begin(), milestone) && trail.pass(milestone, state))
        break;
      int64_t length = reached - here;
      int32_t kind = reached == text.end() ? kEndClass : automaton.readClass(reached);
      Step step = automaton.step(state, kind);
      longest = step.endsMatch ? length : longest;
      state = step.nextState;
    }
    return longest;
  }

  /// Moves on after an attempt: by `bytes`, and by at least one character.
  void skip(int64_t bytes) { here += std::max<int64_t>(bytes, utf8::lengthOf(*here)); }

private:
  int32_t startState() const {
    // Any byte of a character beyond ASCII is an OtherCharacter, as the whole is.
    return automaton.startAfter(place() ? neighbourOf(static_cast<uint8_t>(here[-1])) : Edge);
  }

  const Automaton &automaton;
  std::string_view text;
  const char *here = text.begin();
  Trail trail;
};

std::string_view between(std::string_view text, size_t start, size_t end) {
  return {text.begin() + start, text.begin() + std::min(end, text.size())};
}

struct Cutter {
  bool keep(std::string_view piece) const {
    bool isLongEnough = utf8::countCharacters(piece) >= minCharacters;
    if (isLongEnough)
      store.add(piece);
    return isLongEnough;
  }

  /// A match that is too short may hide a longer one that starts inside it.
  void keepMatches(std::string_view text) const {
    for (Scanner scanner(automaton, text); !scanner.isAtEnd();) {
      int64_t length = scanner.findLongest();
      bool isKept = length > 0 && keep(between(text, scanner.place(), scanner.place() + length));
      scanner.skip(isKept ? length : 0);
    }
  }

  /// An empty match swallows the character after it, as in ONNX Runtime.
  void keepGaps(std::string_view text) const {
    size_t start = 0;
    for (Scanner scanner(automaton, text); !scanner.isAtEnd();) {
      size_t end = scanner.place();
      int64_t length = scanner.findLongest();
      scanner.skip(length);
      if (length >= 0)
        keep(between(text, std::exchange(start, scanner.place()), end));
    }
    keep(between(text, start, text.size()));
  }

  StringStore &store;
  Automaton automaton;
  int64_t minCharacters;
};

void splitAtSpaces(StringStore &store, std::string_view text, int64_t maxSplits) {
  text = between(text, 0, text.find_last_not_of(' ') + 1);
  for (size_t start = text.find_first_not_of(' '); start != text.npos; --maxSplits) {
    size_t end = maxSplits == 0 ? text.npos : text.find(' ', start);
    store.add(between(text, start, end));
    start = text.find_first_not_of(' ', end);
  }
}

void splitAt(StringStore &store, std::string_view text, std::string_view delimiter,
             int64_t maxSplits) {
  for (size_t start = 0, end = 0; end != text.npos; start = end + delimiter.size(), --maxSplits) {
    end = maxSplits == 0 ? text.npos : text.find(delimiter, start);
    store.add(between(text, start, end));
  }
}

} // namespace

int32_t stickleMatchWhole(Call *call, const char *, const int32_t *automaton, int64_t count,
                          const int64_t *strings, bool *matches) {
  Automaton pattern(automaton);
  std::transform(strings, strings + count, matches, [&](int64_t handle) {
    std::string_view text = call->workspace.strings[handle];
    return Scanner(pattern, text).findLongest() == std::ssize(text);
  });
  return STICKLE_OK;
}

int32_t stickleSplitStrings(Call *call, const char *, const int64_t *delimiter, int64_t maxSplits,
                            int64_t count, const int64_t *strings, int64_t *firsts,
                            int64_t *lengths) {
  StringStore &store = call->workspace.strings;
  maxSplits = std::max<int64_t>(maxSplits, -1);
  for (int64_t index = 0; index < count; ++index) {
    firsts[index] = store.nextHandle();
    std::string_view text = store[strings[index]];
    if (store[*delimiter].empty())
      splitAtSpaces(store, text, maxSplits);
    else if (!text.empty())
      splitAt(store, text, store[*delimiter], maxSplits);
    lengths[index] = store.nextHandle() - firsts[index];
  }
  return call->confirmStrings();
}

int32_t stickleCutPieces(Call *call, const char *, const int32_t *automaton, int64_t keepsGaps,
                         int64_t minCharacters, int64_t count, int64_t *firsts, int64_t *lengths) {
  StringStore &store = call->workspace.strings;
  Cutter cutter{store, Automaton(automaton), minCharacters};
  for (int64_t index = 0; index < count; ++index) {
    int64_t first = store.nextHandle();
    for (int64_t piece = 0; piece < lengths[index]; ++piece) {
      std::string_view text = store[firsts[index] + piece];
      keepsGaps ? cutter.keepGaps(text) : cutter.keepMatches(text);
    }
    firsts[index] = first;
    lengths[index] = store.nextHandle() - first;
  }
  return call->confirmStrings();
}

} // namespace stickle::runtime
