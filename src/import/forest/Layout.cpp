#include "import/forest/Layout.h"

#include <cmath>

namespace stickle::forest {
namespace {

constexpr uint32_t kNone = -1;
constexpr int64_t kMaxColumns = 1 << 24;
/// Leaves are stored with their zeros, which a small file could make very many.
constexpr uint64_t kSpareWeights = 1 << 25, kMaxGrowth = 16;

/// What can be reached from the roots. Trainers leave pruned nodes in their files.
struct Reach {
  explicit Reach(const Forest &forest)
      : owners(forest.nodes.size(), kNone), parents(forest.nodes.size()) {
    for (auto [position, tree] : llvm::enumerate(forest.trees)) {
      for (std::vector<uint32_t> pending{tree.root}; !pending.empty();) {
        uint32_t node = pending.back();
        pending.pop_back();
        if (parents[node]++ > 0) {
          treesOverlap |= owners[node] != position;
          continue;
        }
        owners[node] = position;
        if (!forest.nodes[node].isLeaf())
          llvm::append_range(pending, forest.nodes[node].children);
      }
    }
  }

  /// By node: the first tree that has it, and how many splits and trees lead straight to it.
  std::vector<uint32_t> owners, parents;
  bool treesOverlap = false;
};

/// Goes breadth first, so that the nodes that every walk passes share cache lines.
void placeNodes(Layout &layout, const Forest &forest, const Reach &reach) {
  std::vector<uint32_t> waiting = reach.parents;
  for (const Forest::Tree &tree : forest.trees) {
    size_t root = layout.nodes.size();
    llvm::append_values(layout.trees, root, 0);
    layout.nodes.push_back(tree.root);
    for (size_t place = root; place < layout.nodes.size(); ++place) {
      uint32_t node = layout.nodes[place];
      if (--waiting[node] > 0)
        continue;
      bool isLeaf = forest.nodes[node].isLeaf();
      layout.links[node] = isLeaf ? layout.leafCount++ : layout.nodes.size();
      if (!isLeaf)
        llvm::append_range(layout.nodes, forest.nodes[node].children);
    }
  }
  uint32_t firstStuck = kNone;
  for (auto [count, owner] : llvm::zip_equal(waiting, reach.owners))
    if (count > 0)
      firstStuck = std::min(firstStuck, owner);
  if (firstStuck != kNone)
    refuse("tree {0} has a cycle", forest.trees[firstStuck].number);
}

/// A booster's tree adds to one class alone, so leaves are only as wide as the widest tree needs.
void chooseColumns(Layout &layout, const Forest &forest, ArrayRef<Forest::Weight> weights,
                   const Reach &reach) {
  std::vector<int64_t> firsts(forest.trees.size(), forest.columns);
  for (const Forest::Weight &weight : weights) {
    int64_t &first = firsts[reach.owners[weight.leaf]];
    first = std::min(first, weight.column);
  }
  for (const Forest::Weight &weight : weights)
    layout.leafWidth =
        std::max(layout.leafWidth, weight.column - firsts[reach.owners[weight.leaf]] + 1);
  if (reach.treesOverlap)
    layout.leafWidth = forest.columns;
  for (auto [tree, first] : llvm::enumerate(firsts))
    layout.trees[2 * tree + 1] = std::min(first, forest.columns - layout.leafWidth);
}

void placeWeights(Layout &layout, const Forest &forest, const Reach &reach) {
  std::vector<Forest::Weight> weights;
  for (const Forest::Weight &weight : forest.weights) {
    if (weight.column < 0 || weight.column >= forest.columns)
      refuse("a leaf has a weight for class or target {0}, but there are {1}", weight.column,
             forest.columns);
    if (reach.owners[weight.leaf] != kNone && forest.nodes[weight.leaf].isLeaf())
      weights.push_back(weight);
  }
  chooseColumns(layout, forest, weights, reach);
  uint64_t count = layout.leafCount * layout.leafWidth;
  if (count > kSpareWeights + kMaxGrowth * weights.size())
    refuse("{0} leaves of {1} classes or targets each are too many for their {2} weights",
           layout.leafCount, layout.leafWidth, weights.size());
  layout.leaves.assign(count, forest.takesMaximum ? NAN : 0);
  for (auto [leaf, column, value] : weights) {
    int64_t first = layout.trees[2 * reach.owners[leaf] + 1];
    double &total = layout.leaves[layout.links[leaf] * layout.leafWidth + column - first];
    total = forest.takesMaximum ? std::fmax(total, value) : total + value;
  }
}

} // namespace

Layout::Layout(const Forest &forest) : links(forest.nodes.size()) {
  if (forest.columns < 1 || forest.columns > kMaxColumns)
    refuse("it has {0} classes or targets, but needs from 1 to {1}", forest.columns, kMaxColumns);
  Reach reach(forest);
  placeNodes(*this, forest, reach);
  placeWeights(*this, forest, reach);
}

} // namespace stickle::forest
