#include "import/onnx/NodeOrder.h"

#include "import/Refusal.h"

#include "llvm/ADT/StringSet.h"

namespace stickle::onnx {

void collectUses(const NodeProto &node, SmallVector<StringRef> &uses) {
  uses.append(node.inputs);
  for (const AttributeProto &attribute : node.attributes) {
    if (!attribute.graph)
      continue;
    SmallVector<StringRef> inner;
    llvm::StringSet<> own;
    for (const ValueInfoProto &input : attribute.graph->inputs)
      own.insert(input.name);
    for (const TensorProto &initializer : attribute.graph->initializers)
      own.insert(initializer.name);
    for (const NodeProto &nested : attribute.graph->nodes) {
      collectUses(nested, inner);
      own.insert_range(nested.outputs);
    }
    for (const ValueInfoProto &output : attribute.graph->outputs)
      inner.push_back(output.name);
    llvm::copy_if(inner, std::back_inserter(uses), [&](StringRef n) { return !own.contains(n); });
  }
}

std::vector<const NodeProto *> sortNodes(const GraphProto &graph) {
  llvm::StringMap<const NodeProto *> producers;
  for (const NodeProto &node : graph.nodes)
    for (StringRef name : node.outputs)
      if (!name.empty() && !producers.try_emplace(name, &node).second)
        refuse("'{0}' is the output of more than one node", name);

  enum class State { New, Open, Done };
  DenseMap<const NodeProto *, State> states;
  std::vector<const NodeProto *> sorted, pending;
  for (const NodeProto &node : llvm::reverse(graph.nodes))
    pending.push_back(&node);
  while (!pending.empty()) {
    const NodeProto *node = pending.back();
    State state = states.lookup(node);
    states[node] = state == State::New ? State::Open : State::Done;
    if (state != State::New) {
      if (state == State::Open)
        sorted.push_back(node);
      pending.pop_back();
      continue;
    }
    SmallVector<StringRef> uses;
    collectUses(*node, uses);
    for (StringRef name : uses) {
      const NodeProto *producer = producers.lookup(name);
      if (producer && states.lookup(producer) == State::Open)
        refuse("the graph has a cycle through '{0}'", name);
      if (producer && states.lookup(producer) == State::New)
        pending.push_back(producer);
    }
  }
  return sorted;
}

} // namespace stickle::onnx
