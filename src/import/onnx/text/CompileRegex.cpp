// Makes a deterministic automaton from a regular expression, by the textbook's steps: Thompson's
// graph, and then the sets of its nodes that a text can reach. A state also remembers the kind of
// the character before it, and `^`, `$` and `\b` are decided when the one after it is read.
#include "import/Refusal.h"
#include "import/onnx/text/Regex.h"
#include "runtime/text/Automaton.h"

#include "llvm/ADT/BitVector.h"

#include <map>

namespace stickle::onnx {
namespace {

using namespace runtime::automaton;

/// A short pattern can have millions of states. These limits keep compiling to about a second.
constexpr int64_t kMaxWork = 30'000'000, kMaxGraphNodes = 100'000, kMaxSteps = 1'000'000;

void expectWithin(int64_t amount, int64_t limit) {
  if (amount > limit)
    refuse("its automaton would be too large");
}

struct GraphNode {
  /// A Choice goes on to any of `next` without reading, and a Row is the end of a match.
  Regex::Kind kind;
  SmallVector<int, 2> next;
  /// For a Character, which of the graph's sets it reads.
  int set = 0;
};

struct Graph {
  explicit Graph(const Regex &regex) { start = build(regex, add({Regex::Row})); }

  int add(GraphNode node) {
    nodes.push_back(std::move(node));
    return static_cast<int>(nodes.size() - 1);
  }

  int numberOf(const CharacterSet &set) { return sets.try_emplace(set, sets.size()).first->second; }

  /// The node from which `regex` is matched, and then whatever follows `next`.
  int build(const Regex &regex, int next) {
    expectWithin(++builtCount, kMaxGraphNodes);
    switch (regex.kind) {
    case Regex::Character:
      return add({regex.kind, {next}, numberOf(regex.characters)});
    case Regex::Row:
      for (const Regex &part : llvm::reverse(regex.parts))
        next = build(part, next);
      return next;
    case Regex::Choice:
      return add({regex.kind, llvm::map_to_vector<2>(regex.parts, [&](const Regex &part) {
                    return build(part, next);
                  })});
    case Regex::Repetition:
      return repeat(regex, next);
    default:
      looksAround = true;
      return add({regex.kind, {next}});
    }
  }

  int repeat(const Regex &regex, int after) {
    const Regex &part = regex.parts.front();
    int next = after;
    if (regex.most == Regex::kUnbounded) {
      next = add({Regex::Choice, {after}});
      int again = build(part, next);
      nodes[next].next.push_back(again);
    }
    for (int count = regex.least; count < regex.most; ++count)
      next = add({Regex::Choice, {build(part, next), after}});
    for (int count = 0; count < regex.least; ++count)
      next = build(part, next);
    return next;
  }

  std::vector<GraphNode> nodes;
  std::map<CharacterSet, int> sets;
  int64_t builtCount = 0;
  bool looksAround = false;
  int start;
};

bool allowsPassing(Regex::Kind kind, Neighbour before, Neighbour after) {
  switch (kind) {
  case Regex::TextStart:
    return before == Edge;
  case Regex::TextEnd:
    return after == Edge;
  case Regex::LineStart:
    return before == Edge || before == Newline;
  case Regex::LineEnd:
    return after == Edge || after == Newline;
  case Regex::WordBoundary:
    return (before == WordCharacter) != (after == WordCharacter);
  case Regex::NoWordBoundary:
    return (before == WordCharacter) == (after == WordCharacter);
  default:
    return kind == Regex::Choice;
  }
}

class AutomatonBuilder {
public:
  explicit AutomatonBuilder(const Regex &regex) : graph(regex) { findClasses(); }

  std::vector<int32_t> build() {
    ArrayRef<int32_t> wideStarts = ArrayRef(rangeStarts).drop_front(kAsciiCount);
    std::vector<int32_t> automaton{static_cast<int32_t>(wideStarts.size())};
    automaton.resize(kStartsOffset);
    stateOf({}, Edge);
    for (Neighbour before : {Edge, Newline, WordCharacter, OtherCharacter})
      automaton.push_back(stateOf({graph.start}, before));
    llvm::append_range(automaton, ArrayRef(rangeClasses).take_front(kAsciiCount));
    llvm::append_range(automaton, wideStarts);
    llvm::append_range(automaton, ArrayRef(rangeClasses).drop_front(kAsciiCount));
    for (size_t done = 0; done < found.size(); ++done) // NOLINT(modernize-loop-convert): it grows.
      appendRow(*found[done], automaton);
    automaton[kClassCountOffset] = static_cast<int32_t>(classes.size());
    automaton[kStateCountOffset] = static_cast<int32_t>(found.size());
    return automaton;
  }

private:
  /// Numbers of sets or of nodes, in order, and a kind of character.
  using Signature = std::pair<std::vector<int>, Neighbour>;

  void spend(size_t amount) { expectWithin(work += static_cast<int64_t>(amount), kMaxWork); }

  /// Cuts the characters into ranges within which no set begins or ends. Each of ASCII is one.
  void findClasses() {
    llvm::append_range(rangeStarts, llvm::seq(kAsciiCount + 1));
    for (const CharacterSet &set : llvm::make_first_range(graph.sets))
      for (auto [first, last] : set.ranges())
        rangeStarts.insert(rangeStarts.end(), {int32_t(first), int32_t(last + 1)});
    llvm::sort(rangeStarts);
    rangeStarts.erase(llvm::unique(rangeStarts), rangeStarts.end());

    std::vector<std::vector<int>> setsOfRanges(rangeStarts.size());
    auto rangeAt = [&](char32_t code) {
      return llvm::lower_bound(rangeStarts, int32_t(code)) - rangeStarts.begin();
    };
    for (const auto &[set, number] : graph.sets) {
      for (auto [first, last] : set.ranges()) {
        spend(rangeAt(last + 1) - rangeAt(first));
        for (int64_t range : llvm::seq(rangeAt(first), rangeAt(last + 1)))
          setsOfRanges[range].push_back(number);
      }
    }

    std::map<Signature, int32_t> numbers;
    static_assert(kEndClass == 0);
    classes.emplace_back(std::vector<int>(), Edge);
    for (auto [first, sets] : llvm::zip_equal(rangeStarts, setsOfRanges)) {
      llvm::sort(sets);
      auto [entry, isNew] = numbers.try_emplace({sets, neighbourOf(first)}, classes.size());
      if (isNew)
        classes.push_back(entry->first);
      rangeClasses.push_back(entry->second);
    }
  }

  int32_t stateOf(std::vector<int> nodes, Neighbour before) {
    llvm::sort(nodes);
    nodes.erase(llvm::unique(nodes), nodes.end());
    before = graph.looksAround && !nodes.empty() ? before : Edge;
    size_t row = found.size() * classes.size();
    auto [entry, isNew] = states.try_emplace({std::move(nodes), before}, row);
    if (isNew) {
      expectWithin(static_cast<int64_t>(row + classes.size()), kMaxSteps);
      found.push_back(&entry->first);
    }
    return entry->second;
  }

  /// The nodes that can be reached without reading, at a place that has `after` behind it.
  std::vector<const GraphNode *> closureOf(const Signature &state, Neighbour after) {
    std::vector<const GraphNode *> reached;
    llvm::BitVector isSeen(graph.nodes.size());
    for (std::vector<int> pending = state.first; !pending.empty();) {
      int number = pending.back();
      pending.pop_back();
      if (isSeen.test(number))
        continue;
      isSeen.set(number);
      const GraphNode &node = *reached.emplace_back(&graph.nodes[number]);
      if (allowsPassing(node.kind, state.second, after))
        llvm::append_range(pending, node.next);
    }
    return reached;
  }

  void appendRow(const Signature &state, std::vector<int32_t> &automaton) {
    std::array<std::vector<const GraphNode *>, NeighbourCount> closures;
    for (auto [after, closure] : llvm::enumerate(closures))
      closure = closureOf(state, Neighbour(after));
    for (const auto &[sets, after] : classes) {
      spend(closures[after].size());
      std::vector<int> next;
      bool endsMatch = false;
      for (const GraphNode *node : closures[after]) {
        endsMatch |= node->kind == Regex::Row;
        if (node->kind == Regex::Character && llvm::binary_search(sets, node->set))
          next.push_back(node->next.front());
      }
      automaton.push_back(Step{stateOf(std::move(next), after), endsMatch}.pack());
    }
  }

  Graph graph;
  std::vector<int32_t> rangeStarts, rangeClasses;
  /// For each class, the sets that hold it.
  std::vector<Signature> classes;
  std::map<Signature, int32_t> states;
  std::vector<const Signature *> found;
  int64_t work = 0;
};

} // namespace

std::vector<int32_t> compileRegex(StringRef pattern) try {
  return AutomatonBuilder(parseRegex(pattern)).build();
} catch (const Refusal &refusal) {
  constexpr size_t kShownBytes = 200;
  refuse("the regular expression '{0}{1}' cannot be used: {2}", pattern.take_front(kShownBytes),
         pattern.size() > kShownBytes ? "..." : "", refusal.what());
}

} // namespace stickle::onnx
