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

size_t Scope::duplicateTail(ArrayRef<const NodeProto *> nodes, size_t most) {
  StringRef flagName = nodes.front()->inputs.front();
  Tensor flag = std::get<Tensor>(lookUp(flagName));
  Scalar condition = flag.item().to(DType::Bool);
  auto decide = [&](Scope &where, bool taken) {
    where.values[flagName] = Tensor::of(truth(taken), DType::Bool, Shape(flag.rank(), 1));
  };

  // The branch to keep if the two never meet.
  bool kept = true;
  // For each branch, whether the graph's outputs have the ranks that it declares.
  std::array<bool, 2> isAsDeclared{};
  for (size_t count = 0; count < most;) {
    count = std::min(2 * count + 2, most);
    SmallVector<StringRef> names = namesLeaving(*graph, nodes, count);
    auto importSide = [&](bool taken) {
      kept = !taken; // In case a node refuses this one.
      Scope inner = enclosed();
      inner.block = builder().getBlock();
      decide(inner, taken);
      inner.importNodes(nodes, count);
      isAsDeclared[taken] = count == nodes.size() && hasDeclaredRanks(*graph, inner);
      GraphValues results;
      for (StringRef name : names)
        results.push_back(inner.lookUp(name));
      return results;
    };
    try {
      GraphValues results = branchOnValues(
          condition, [&] { return importSide(true); }, [&] { return importSide(false); });
      for (auto [name, result] : llvm::zip_equal(names, results))
        values[name] = result;
      return count;
    } catch (const TypeMismatch &) {
      // An If around this one may yet draw in more nodes.
      if (count == most && most < nodes.size())
        throw TypeMismatch("the branches give different ranks");
      kept = isAsDeclared[true] || !isAsDeclared[false];
    } catch (const Refusal &refusal) {
      // Only a node's refusal shows that a branch does not suit it.
      if (!refusal.loc)
        throw;
      break;
    }
  }

  std::string other = kBranchCase.str() + fullNameOf(*nodes.front());
  StringRef message = "its branches give different ranks, and these inputs take the one that the "
                      "model was not compiled for";
  if (assumptions().accepts(other)) {
    kept = !kept;
    require(kept ? condition : !condition, message);
  } else {
    assume(kept ? condition : !condition, other, message);
  }
  decide(*this, kept);
  return 0;
}

} // namespace stickle::onnx
