#include "import/onnx/ops/TreeAttributes.h"

#include "dialect/nn/ConstantElements.h"

#include <cmath>

namespace stickle::onnx {
namespace {

using forest::Forest;

/// In the order of TreeEnsemble's codes, which has no leaves among its nodes.
enum class Mode { AtMost, Below, AtLeast, Above, Equal, Unequal, Member, Leaf };

/// A node as either form gives it, with its children by their positions.
struct Branch {
  Mode mode = Mode::Leaf;
  int64_t feature = 0;
  /// The threshold, or the members of a set.
  SmallVector<double, 1> values;
  bool missingPasses = false;
  uint32_t ifTrue = 0, ifFalse = 0;
};

forest::Test testOf(Branch &branch) {
  // NaN is unequal to everything.
  forest::Test test{.feature = branch.feature,
                    .missingPasses = branch.missingPasses || branch.mode == Mode::Unequal};
  llvm::erase_if(branch.values, [](double value) { return std::isnan(value); });
  if (branch.mode >= Mode::Equal) {
    llvm::sort(branch.values);
    branch.values.erase(llvm::unique(branch.values), branch.values.end());
    for (double member : branch.values)
      test.addInterval(member, forest::after(member));
    test.lowestPasses = branch.mode == Mode::Unequal;
  } else if (!branch.values.empty()) {
    bool equalIsLow = branch.mode == Mode::AtMost || branch.mode == Mode::Above;
    test.bounds = {equalIsLow ? forest::after(branch.values[0]) : branch.values[0]};
    test.lowestPasses = branch.mode <= Mode::Below;
  }
  return test;
}

/// Exporters spell a set of categories as a chain of tests for equality, of which a search among
/// the members needs far fewer. The links that are merged can no longer be reached.
void mergeChains(std::vector<Branch> &branches, ArrayRef<Forest::Tree> trees) {
  std::vector<uint32_t> parents(branches.size());
  for (const Forest::Tree &tree : trees)
    ++parents[tree.root];
  for (const Branch &branch : branches)
    if (branch.mode != Mode::Leaf)
      ++parents[branch.ifTrue], ++parents[branch.ifFalse];

  for (Branch &head : branches) {
    while (head.mode == Mode::Equal && parents[head.ifFalse] == 1) {
      Branch &next = branches[head.ifFalse];
      if (&next == &head || next.mode != Mode::Equal || next.feature != head.feature ||
          next.ifTrue != head.ifTrue)
        break;
      if (head.values.size() < next.values.size())
        std::swap(head.values, next.values);
      head.values.append(next.values);
      head.missingPasses |= next.missingPasses;
      head.ifFalse = std::exchange(next, {}).ifFalse;
    }
  }
}

void addSplits(Forest &forest, std::vector<Branch> branches) {
  mergeChains(branches, forest.trees);
  for (auto [position, branch] : llvm::enumerate(branches))
    if (branch.mode != Mode::Leaf)
      forest.split(position, testOf(branch), branch.ifTrue, branch.ifFalse);
}

/// Reads lists that must be as long as the first.
class ParallelLists {
public:
  ParallelLists(Node &node, std::string firstName)
      : first(node.integers(firstName)), node(node), firstName(std::move(firstName)) {}

  template <typename List> List expectLength(List list, StringRef name) const {
    if (list.size() != first.size())
      refuse("attribute '{0}' has {1} entries, but '{2}' has {3}", name, list.size(), firstName,
             first.size());
    return list;
  }
  Integers integers(const std::string &name) const {
    return expectLength(node.integers(name), name);
  }
  /// All false if the list is absent or empty.
  Integers flags(const std::string &name) const {
    return node.integers(name, Integers()).empty() ? Integers(first.size()) : integers(name);
  }

  const Integers first;

private:
  Node &node;
  std::string firstName;
};

template <typename Number> std::vector<double> widen(const Tensor &tensor, StringRef name) {
  std::optional<std::vector<Number>> numbers = nn::readConstant<Number>(tensor.value());
  if (!numbers)
    refuse("attribute '{0}' must be a dense tensor", name);
  return {numbers->begin(), numbers->end()};
}

std::vector<double> numbersOf(Node &node, StringRef name) {
  Tensor tensor = node.tensor(name);
  if (tensor.dtype() == DType::Float64)
    return widen<double>(tensor, name);
  if (tensor.dtype() == DType::Float32)
    return widen<float>(tensor, name);
  if (tensor.dtype() == DType::UInt8)
    return widen<uint8_t>(tensor, name);
  refuse("attribute '{0}' cannot hold {1}", name, tensor.dtype().name());
}

Mode modeNamed(StringRef name) {
  constexpr StringRef kNames[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                  "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const StringRef *found = llvm::find(kNames, name);
  if (found == std::end(kNames) && name != "LEAF")
    refuse("attribute 'nodes_modes' cannot hold '{0}'", name);
  return name == "LEAF" ? Mode::Leaf : Mode(found - kNames);
}

/// The position of each node, by the ids of its tree and of itself.
class NodeIndex {
public:
  NodeIndex(ArrayRef<int64_t> trees, ArrayRef<int64_t> ids) {
    for (auto [position, tree, id] : llvm::enumerate(trees, ids))
      entries.emplace_back(Name(tree, id), position);
    llvm::sort(entries);
    if (auto twin = std::ranges::adjacent_find(entries, {}, &Entry::first); twin != entries.end())
      refuse("tree {0} has two nodes {1}", twin->first.first, twin->first.second);
  }

  uint32_t find(int64_t tree, int64_t id, StringRef attribute) const {
    auto found = std::ranges::lower_bound(entries, Name(tree, id), {}, &Entry::first);
    if (found == entries.end() || found->first != Name(tree, id))
      refuse("attribute '{0}' names node {1} of tree {2}, which does not exist", attribute, id,
             tree);
    return found->second;
  }

private:
  using Name = std::pair<int64_t, int64_t>;
  using Entry = std::pair<Name, uint32_t>;
  std::vector<Entry> entries;
};

void readWeightsById(Node &node, const std::string &prefix, const NodeIndex &index,
                     Forest &forest) {
  std::string idsName = prefix + "_nodeids", valuesName = prefix + "_weights";
  ParallelLists lists(node, prefix + "_treeids");
  for (auto [tree, id, column, value] :
       llvm::zip_equal(lists.first, lists.integers(idsName), lists.integers(prefix + "_ids"),
                       lists.expectLength(realsOrTensor(node, valuesName), valuesName)))
    forest.weights.push_back({index.find(tree, id, idsName), column, value});
}

uint32_t expectPosition(int64_t position, size_t count, StringRef attribute, StringRef what) {
  if (position < 0 || size_t(position) >= count)
    refuse("attribute '{0}' names {1} {2}, but there are {3}", attribute, what, position, count);
  return position;
}

/// Gives each test of membership its set. The sets follow one another, and each ends in NaN.
void readMembers(Node &node, std::vector<Branch> &branches) {
  std::vector<double> members;
  if (node.hasAttribute("membership_values"))
    members = numbersOf(node, "membership_values");
  ArrayRef<double> rest = members;
  for (Branch &branch : branches) {
    if (branch.mode != Mode::Member)
      continue;
    if (rest.empty())
      refuse("attribute 'membership_values' has fewer sets than there are nodes that test one");
    branch.values.assign(rest.take_until([](double value) { return std::isnan(value); }));
    rest = rest.drop_front(std::min(branch.values.size() + 1, rest.size()));
  }
}

} // namespace

std::vector<double> realsOrTensor(Node &node, const std::string &name) {
  SmallVector<double> listed = node.reals(name);
  std::string tensorName = name + "_as_tensor";
  if (!node.hasAttribute(tensorName))
    return {listed.begin(), listed.end()};
  if (!listed.empty())
    refuse("it has both of the attributes '{0}' and '{1}'", name, tensorName);
  return numbersOf(node, tensorName);
}

Forest readTreesById(Node &node, const std::string &prefix) {
  node.ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  ParallelLists lists(node, "nodes_treeids");
  Forest forest;
  forest.addNodes(lists.first.size());
  NodeIndex index(lists.first, lists.integers("nodes_nodeids"));
  std::vector<Branch> branches;
  std::set<int64_t> seen;
  for (auto [tree, mode, feature, value, missingPasses, ifTrue, ifFalse] :
       llvm::zip_equal(lists.first, lists.expectLength(node.texts("nodes_modes"), "nodes_modes"),
                       lists.integers("nodes_featureids"),
                       lists.expectLength(realsOrTensor(node, "nodes_values"), "nodes_values"),
                       lists.flags("nodes_missing_value_tracks_true"),
                       lists.integers("nodes_truenodeids"), lists.integers("nodes_falsenodeids"))) {
    // A tree's first node is its root.
    if (seen.insert(tree).second)
      forest.trees.push_back({uint32_t(branches.size()), tree});
    Branch &branch =
        branches.emplace_back(Branch{modeNamed(mode), feature, {value}, missingPasses != 0});
    if (branch.mode != Mode::Leaf) {
      branch.ifTrue = index.find(tree, ifTrue, "nodes_truenodeids");
      branch.ifFalse = index.find(tree, ifFalse, "nodes_falsenodeids");
    }
  }
  addSplits(forest, std::move(branches));
  readWeightsById(node, prefix, index, forest);
  return forest;
}

Forest readTreesByPosition(Node &node) {
  node.ignore({"nodes_hitrates"});
  ParallelLists splits(node, "nodes_featureids"), leaves(node, "leaf_targetids");
  size_t splitCount = splits.first.size(), leafCount = leaves.first.size();
  Forest forest;
  forest.addNodes(splitCount + leafCount);
  auto child = [&](int64_t position, bool isLeaf, StringRef attribute) -> uint32_t {
    return isLeaf ? splitCount + expectPosition(position, leafCount, attribute, "leaf")
                  : expectPosition(position, splitCount, attribute, "node");
  };

  std::vector<Branch> branches;
  for (auto [feature, mode, value, missingPasses, ifTrue, trueIsLeaf, ifFalse, falseIsLeaf] :
       llvm::zip_equal(
           splits.first, splits.expectLength(numbersOf(node, "nodes_modes"), "nodes_modes"),
           splits.expectLength(numbersOf(node, "nodes_splits"), "nodes_splits"),
           splits.flags("nodes_missing_value_tracks_true"), splits.integers("nodes_truenodeids"),
           splits.integers("nodes_trueleafs"), splits.integers("nodes_falsenodeids"),
           splits.integers("nodes_falseleafs"))) {
    if (!(mode >= 0 && mode <= double(Mode::Member)))
      refuse("attribute 'nodes_modes' cannot hold {0:F0}", mode);
    branches.push_back({Mode(int(mode)),
                        feature,
                        {value},
                        missingPasses != 0,
                        child(ifTrue, trueIsLeaf, "nodes_truenodeids"),
                        child(ifFalse, falseIsLeaf, "nodes_falsenodeids")});
  }
  readMembers(node, branches);
  branches.resize(splitCount + leafCount);
  for (auto [tree, root] : llvm::enumerate(node.integers("tree_roots")))
    forest.trees.push_back({child(root, false, "tree_roots"), int64_t(tree)});
  addSplits(forest, std::move(branches));
  for (auto [leaf, column, value] : llvm::enumerate(
           leaves.first, leaves.expectLength(numbersOf(node, "leaf_weights"), "leaf_weights")))
    forest.weights.push_back({uint32_t(splitCount + leaf), column, value});
  return forest;
}

} // namespace stickle::onnx
