#include "import/forest/Forest.h"

#include <cmath>

namespace stickle::forest {
namespace {

/// Keeps positions within 31 bits, with two places in the layout for each split.
constexpr size_t kMaxNodes = 100'000'000;

/// Finds the interval that a value lies in. Interval `i` ends at bound `i`.
struct Search {
  /// The split that tells the intervals from `first` to `last` apart.
  Forest::Node splitAmong(size_t first, size_t last) {
    size_t middle = (first + last) / 2;
    return {bounds[middle],
            feature,
            {nodeFor(first, middle), nodeFor(middle + 1, last)},
            missingInterval > middle};
  }

  uint32_t nodeFor(size_t first, size_t last) {
    if (first == last)
      return outcomes[first % 2];
    Forest::Node split = splitAmong(first, last);
    uint32_t position = forest.addNodes(1);
    forest.nodes[position] = split;
    return position;
  }

  Forest &forest;
  int32_t feature;
  ArrayRef<double> bounds;
  /// Where the even intervals lead, and the odd ones.
  std::array<uint32_t, 2> outcomes;
  size_t missingInterval;
};

} // namespace

double after(double number) { return number == HUGE_VAL ? NAN : std::nextafter(number, HUGE_VAL); }

void Test::addInterval(double low, double high) {
  if (!bounds.empty() && bounds.back() == low)
    bounds.back() = high;
  else
    bounds.append({low, high});
}

uint32_t Forest::addNodes(size_t count) {
  if (count > kMaxNodes - nodes.size())
    refuse("the trees have more than {0} nodes", kMaxNodes);
  nodes.resize(nodes.size() + count);
  return nodes.size() - count;
}

void Forest::split(uint32_t node, const Test &test, uint32_t ifPassed, uint32_t ifFailed) {
  if (!llvm::isUInt<31>(test.feature))
    refuse("a tree tests feature {0}, which cannot exist", test.feature);
  // Where all numbers go one way, a missing value may still go the other.
  static constexpr double kUnreached = NAN;
  Search search{*this, int32_t(test.feature),
                test.bounds.empty() ? ArrayRef(kUnreached) : ArrayRef(test.bounds),
                test.lowestPasses ? std::array{ifPassed, ifFailed} : std::array{ifFailed, ifPassed},
                test.missingPasses != test.lowestPasses};
  Node root = search.splitAmong(0, search.bounds.size());
  nodes[node] = root;
}

} // namespace stickle::forest
