// Matches regular expressions, and cuts strings into pieces.
#include "runtime/Utf8.h"
#include "runtime/model/Call.h"
#include "runtime/text/Automaton.h"
#include "runtime/text/Calls.h"

#include <utility>

namespace stickle::runtime {
namespace {

using namespace automaton;

class Automaton {
public:
  explicit Automaton(const int32_t *list)
      : list(list), ranges(list + kRangesOffset, *list),
        rangeClasses(ranges.data() + ranges.size()), steps(rangeClasses + ranges.size()) {}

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

/// A few states, all at one place in the text. Any beyond its room are forgotten.
class StateSet {
public:
  bool isEmpty() const { return count == 0; }
  bool contains(int32_t state) const { return std::count(states, states + count, state); }

  void insert(int32_t state) {
    if (state != 0 && count < std::size(states) && !contains(state))
      states[count++] = state;
  }

  void advance(const Automaton &automaton, int32_t kind) {
    for (int32_t state : std::span(states, std::exchange(count, 0)))
      insert(automaton.step(state, kind).nextState);
  }

private:
  int32_t states[15] = {};
  uint32_t count = 0;
};

/// Tries a pattern at one place after another. A pattern such as `a*b` would read a run of 'a'
/// again from each of them, so an attempt stops on meeting an earlier one that found nothing
/// further on.
class Scanner {
public:
  Scanner(const Automaton &automaton, std::string_view text) : automaton(automaton), text(text) {}

  size_t place() const { return here - text.begin(); }
  bool isAtEnd() const { return here == text.end(); }

  /// The length in bytes of the longest match that starts here, or -1.
  int64_t findLongest() {
    StateSet earlier = hopeless;
    longest = -1;
    reached = here;
    for (int32_t state = startState(); state != 0;) {
      int64_t length = reached - here;
      int32_t kind = reached == text.end() ? kEndClass : automaton.readClass(reached);
      Step step = automaton.step(state, kind);
      longest = step.endsMatch ? length : longest;
      state = earlier.contains(state) ? 0 : step.nextState;
      earlier.advance(automaton, kind);
    }
    return longest;
  }

  /// Moves on after an attempt: by `bytes`, and by at least one character.
  void skip(int64_t bytes) {
    constexpr int64_t kWorthRemembering = 16;
    const char *target = here + std::max<int64_t>(bytes, utf8::lengthOf(*here));
    if (longest <= target - here && reached - target >= kWorthRemembering)
      hopeless.insert(startState());
    while (here != target && !hopeless.isEmpty())
      hopeless.advance(automaton, automaton.readClass(here));
    here = target;
  }

private:
  int32_t startState() const {
    // Any byte of a character beyond ASCII is an OtherCharacter, as the whole is.
    return automaton.startAfter(place() ? neighbourOf(static_cast<uint8_t>(here[-1])) : Edge);
  }

  const Automaton &automaton;
  std::string_view text;
  const char *here = text.begin();
  /// From these states, no match ends any later than here.
  StateSet hopeless;
  /// What the latest attempt found, and how far it read.
  int64_t longest = -1;
  const char *reached = here;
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
