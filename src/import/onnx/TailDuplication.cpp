// Tail duplication of an If whose branches give different ranks, as PyTorch writes `squeeze` on a
// dynamic size:
//
//   y = If(n == 1) {Squeeze(x)} else {x};  z = Reshape(y, [-1])
//     →  z = If(n == 1) {Reshape(Squeeze(x), [-1])} else {Reshape(x, [-1])}
//
// The nodes that follow are drawn into both branches until the ranks agree again. If one branch
// does not suit them, or the graph ends first, the model gets only the other one, behind a check.
#include "import/onnx/Scope.h"

#include "llvm/ADT/StringSet.h"

namespace stickle::onnx {
namespace {

/// What the first `count` of a graph's remaining nodes define for the others, or as its outputs.
SmallVector<StringRef> namesLeaving(const GraphProto &graph, ArrayRef<const NodeProto *> nodes,
                                    size_t count) {
  SmallVector<StringRef> uses, leaving;
  for (const NodeProto *node : nodes.drop_front(count))
    collectUses(*node, uses);
  llvm::StringSet<> needed(llvm::from_range, uses);
  for (const ValueInfoProto &output : graph.outputs)
    needed.insert(output.name);
  for (const NodeProto *node : nodes.take_front(count))
    for (StringRef name : node->outputs)
      if (!name.empty() && needed.contains(name))
        leaving.push_back(name);
  return leaving;
}

bool hasDeclaredRanks(const GraphProto &graph, const Scope &scope) {
  return llvm::all_of(graph.outputs, [&](const ValueInfoProto &output) {
    GraphValue value = scope.lookUp(output.name);
    const auto *tensor = std::get_if<Tensor>(&value);
    return !tensor || !output.shape || output.shape->size() == tensor->rank();
  });
}

} // namespace

class TailDuplicator {
public:
  /// `nodes` are the rest of `graph`, from the If on.
  TailDuplicator(Scope &scope, const GraphProto &graph, ArrayRef<const NodeProto *> nodes)
      : scope(scope), graph(graph), nodes(nodes), name(nodes.front()->inputs.front()),
        flag(std::get<Tensor>(scope.lookUp(name))), condition(flag.item().to(DType::Bool)) {}

  /// Gives the number of nodes that it imported, or 0 if it made the condition a constant.
  size_t resolve(size_t most) {
    for (size_t count = 0; count < most;) {
      count = std::min(2 * count + 2, most);
      try {
        importBoth(count);
        return count;
      } catch (const TypeMismatch &) {
        continue;
      } catch (const Refusal &refusal) {
        // Only a node's refusal shows that a branch does not suit it.
        if (!refusal.loc)
          throw;
        settleOn(!side);
        return 0;
      }
    }
    // An If around this one may yet draw in more nodes.
    if (most < nodes.size())
      throw TypeMismatch("the branches give different ranks");
    settleOn(isAsDeclared[true] || !isAsDeclared[false]);
    return 0;
  }

private:
  void assume(Scope &where, bool taken) const {
    where.values[name] = Tensor::of(truth(taken), DType::Bool, Shape(flag.rank(), 1));
  }

  GraphValues importSide(bool taken, size_t count, ArrayRef<StringRef> results) {
    side = taken;
    Scope inner = scope.enclosed();
    assume(inner, taken);
    inner.importNodes(graph, nodes, count);
    isAsDeclared[taken] = count == nodes.size() && hasDeclaredRanks(graph, inner);
    GraphValues values;
    for (StringRef result : results)
      values.push_back(inner.lookUp(result));
    return values;
  }

  void importBoth(size_t count) {
    SmallVector<StringRef> names = namesLeaving(graph, nodes, count);
    GraphValues results = branchOnValues(
        condition, [&] { return importSide(true, count, names); },
        [&] { return importSide(false, count, names); });
    for (auto [result, value] : llvm::zip_equal(names, results))
      scope.values[result] = value;
  }

  void settleOn(bool taken) {
    require(taken ? condition : !condition,
            "its branches give different ranks, and these inputs take the one that the model was "
            "not compiled for; fix their sizes when compiling");
    assume(scope, taken);
  }

  Scope &scope;
  const GraphProto &graph;
  ArrayRef<const NodeProto *> nodes;
  StringRef name;
  Tensor flag;
  Scalar condition;
  /// The branch that was imported last.
  bool side = true;
  /// For each branch, whether the graph's outputs have the ranks that it declares.
  std::array<bool, 2> isAsDeclared{};
};

size_t Scope::duplicateTail(const GraphProto &graph, ArrayRef<const NodeProto *> nodes,
                            size_t most) {
  return TailDuplicator(*this, graph, nodes).resolve(most);
}

} // namespace stickle::onnx
