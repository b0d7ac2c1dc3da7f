// Walks graphs. A scope holds the names of one graph, subgraph or function call.
#pragma once

#include "import/onnx/Model.h"
#include "import/onnx/Node.h"

namespace stickle::onnx {

class Scope {
public:
  explicit Scope(Model &model) : model(model), opsets(model.proto.opsets) {}

  /// `arguments` are for the inputs that have no initializer.
  GraphValues importGraph(const GraphProto &body, ArrayRef<GraphValue> arguments);
  /// A scope for a subgraph, which sees this one's names.
  /// `repeats` if a loop has built this body before, for its first step, and needs it more general.
  Scope enclosed(bool repeats = false) const;

  /// A null tensor for the empty name.
  GraphValue lookUp(StringRef name) const;
  /// Follows a reference to an attribute of the enclosing call; null if the call has none.
  const AttributeProto *resolve(const AttributeProto &attribute) const;
  /// Gives a loop's next state the sizes of its last one, where this scope knows them to be equal.
  /// Outside it they are not known to be, and the state would seem to change its size.
  void keepSizes(GraphValue &next, const GraphValue &last) const;
  std::optional<int64_t> declaredRank(StringRef name) const;
  bool isFinal(StringRef name) const;
  /// A node in a function is named after its callers.
  std::string fullNameOf(const NodeProto &proto) const;
  Tensor load(const TensorProto &tensor) { return model.weights.load(tensor); }

private:
  struct Call {
    unsigned id;
    std::string name;
    std::map<StringRef, const AttributeProto *> attributes;
  };

  Scope nested() const;
  /// Checks the equalities that an earlier import found for this graph, and binds the arguments.
  void bindArguments(ArrayRef<GraphValue> arguments);
  /// Imports all the nodes, and notes which further sizes they need to be equal.
  void importAndFindEqualities();
  Model::Equalities::key_type key() const { return {graph, call ? call->name : ""}; }
  GraphValue simplify(const GraphValue &value) const;
  /// Imports the first `count` of `nodes`, which are all that remain of the graph. It may stop
  /// once it has done `enough`, and gives the number that it did.
  size_t importNodes(ArrayRef<const NodeProto *> nodes, size_t count, size_t enough = SIZE_MAX);
  /// See TailDuplication.cpp. Gives the number of nodes that it imported, or 0 if it made the
  /// condition a constant.
  size_t duplicateTail(ArrayRef<const NodeProto *> nodes, size_t most);
  void importNode(const NodeProto &proto);
  GraphValues importCall(const FunctionProto &function, const Node &node, Call call);
  /// Gives each long size expression a symbol of its own, and equal expressions the same one.
  Size shorten(const Size &size);

  Model &model;
  Opsets opsets;
  unsigned depth = 0;
  bool isRepeat = false;
  /// The graph around a subgraph. A function's body sees none.
  const Scope *outer = nullptr;
  const Call *call = nullptr;
  const GraphProto *graph = nullptr;
  /// Where the nodes' ops go. A function's body has its caller's block.
  Block *block = nullptr;
  std::shared_ptr<const EqualSizes> equalSizes = std::make_shared<EqualSizes>();
  llvm::StringMap<GraphValue> values;
  std::vector<std::pair<Size, Size>> sizeNames;
};

/// Appends the names that a node reads, its subgraphs' included.
void collectUses(const NodeProto &node, SmallVector<StringRef> &uses);
/// The inputs that a caller gives. An initializer of the same name makes an input a constant.
std::vector<const ValueInfoProto *> parametersOf(const GraphProto &graph);

} // namespace stickle::onnx
