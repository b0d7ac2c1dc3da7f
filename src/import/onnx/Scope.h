// Walks graphs. A scope holds the names of one graph, subgraph or function call.
#pragma once

#include "import/onnx/Model.h"
#include "import/onnx/Node.h"

namespace stickle::onnx {

class Scope {
public:
  explicit Scope(Model &model) : model(model), opsets(model.proto.opsets) {}

  /// `arguments` are for the inputs that have no initializer.
  GraphValues importGraph(const GraphProto &graph, ArrayRef<GraphValue> arguments);
  /// A scope for a subgraph, which sees this one's names.
  Scope enclosed() const;

  /// A null tensor for the empty name.
  GraphValue lookUp(StringRef name) const;
  /// Follows a reference to an attribute of the enclosing call; null if the call has none.
  const AttributeProto *resolve(const AttributeProto &attribute) const;
  Tensor load(const TensorProto &tensor) { return model.weights.load(tensor); }

private:
  struct Call {
    unsigned id;
    std::string name;
    std::map<StringRef, const AttributeProto *> attributes;
  };

  Scope nested() const;
  /// Imports the first `count` of `nodes`, which are all that remain of `graph`.
  void importNodes(const GraphProto &graph, ArrayRef<const NodeProto *> nodes, size_t count);
  /// See TailDuplication.cpp. Gives the number of nodes that it imported, or 0 if it made the
  /// condition a constant.
  size_t duplicateTail(const GraphProto &graph, ArrayRef<const NodeProto *> nodes, size_t most);
  void importNode(const NodeProto &proto);
  GraphValues importCall(const FunctionProto &function, const Node &node, Call call);
  /// Gives each long size expression a symbol of its own, and equal expressions the same one.
  Size shorten(const Size &size);
  Tensor shorten(const Tensor &tensor);

  Model &model;
  Opsets opsets;
  unsigned depth = 0;
  /// The graph around a subgraph. A function's body sees none.
  const Scope *outer = nullptr;
  const Call *call = nullptr;
  llvm::StringMap<GraphValue> values;
  std::vector<std::pair<Size, Size>> sizeNames;
};

/// Appends the names that a node reads, its subgraphs' included.
void collectUses(const NodeProto &node, SmallVector<StringRef> &uses);
/// The inputs that a caller gives. An initializer of the same name makes an input a constant.
std::vector<const ValueInfoProto *> parametersOf(const GraphProto &graph);

} // namespace stickle::onnx
