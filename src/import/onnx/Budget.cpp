#include "import/onnx/Budget.h"

namespace stickle::onnx {
namespace {

/// This many entries of a list take about the time and the memory of an op.
constexpr int64_t kEntriesPerStep = 8;

/// The names and numbers that a node lists, its subgraphs' included.
int64_t countEntries(const NodeProto &node) {
  constexpr size_t kBytesPerEntry = 64;
  int64_t count = 1;
  for (StringRef name : llvm::concat<const StringRef>(node.inputs, node.outputs))
    count += 1 + name.size() / kBytesPerEntry;
  for (const AttributeProto &attribute : node.attributes) {
    count += 1 + attribute.integers.size() + attribute.reals.size();
    for (StringRef text : attribute.texts)
      count += 1 + text.size() / kBytesPerEntry;
    if (attribute.graph)
      for (const NodeProto &nested : attribute.graph->nodes)
        count += countEntries(nested);
  }
  return count;
}

/// The tensors or elements that the importer holds one by one.
int64_t countEntries(const GraphValue &value) {
  if (const auto *sequence = std::get_if<Sequence>(&value))
    return sequence->listedCount();
  const auto *tensor = std::get_if<Tensor>(&value);
  return tensor && tensor->isKnown() ? tensor->count().constant().value_or(0) : 0;
}

} // namespace

void Budget::expectLeft() const {
  if (isSpent())
    refuse("the model's functions, nested loops and sequences expand to more than {0} operations, "
           "plus {1} for each of its nodes",
           kFirstSteps, kStepsPerNode);
}

void Budget::reset() {
  steps = kFirstSteps;
  seen.clear();
}

void Budget::charge(const NodeProto &node, ArrayRef<GraphValue> results) {
  bool isNew = seen.insert(&node).second;
  // What the file lists, such as the millions of nodes of a forest, may be read once.
  int64_t entries = isNew ? 0 : countEntries(node);
  for (const GraphValue &result : results)
    entries += countEntries(result);
  steps -= llvm::divideCeilSigned(entries, kEntriesPerStep);
  if (isNew)
    steps += kStepsPerNode;
}

} // namespace stickle::onnx
