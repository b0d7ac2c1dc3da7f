// One node, as its operator's importer sees it. The node remembers which attributes were read, so
// that none is silently ignored.
#pragma once

#include "import/onnx/file/Proto.h"
#include "import/onnx/values/GraphValue.h"
#include "import/onnx/values/Iteration.h"

namespace stickle::onnx {

class Scope;

class Node {
public:
  Node(const NodeProto &proto, int64_t opset, Scope &scope);

  /// The version of the node's domain that the model uses.
  const int64_t opset;

  size_t inputCount() const { return values.size(); }
  bool has(size_t position) const;
  Tensor operator[](size_t position) const;
  /// Null if the input is left out.
  Tensor optional(size_t position) const { return has(position) ? (*this)[position] : Tensor(); }
  /// All of at least one input.
  Tensors inputs() const;
  const GraphValue &value(size_t position) const;
  const Sequence &sequence(size_t position) const;
  /// Null where left out.
  Tensors firstInputs(size_t count) const;
  /// Empty optionals included.
  ArrayRef<GraphValue> valuesFrom(size_t first) const {
    return ArrayRef(values).drop_front(std::min(first, values.size()));
  }
  /// For an operator that goes on as another one. Gives the inputs that it had.
  GraphValues replaceInputs(GraphValues inputs) { return std::exchange(values, std::move(inputs)); }
  /// The one number in an input, or `fallback`.
  Scalar scalar(size_t position, const Scalar &fallback) const;
  /// A list that is an attribute before opset `since`, and then the input at `position`.
  std::optional<Scalars> list(StringRef name, size_t position, int64_t since);
  /// Whether there is an input at `position` whose length is known only at run time.
  bool hasDynamicList(size_t position) const;

  size_t outputCount() const { return proto.outputs.size(); }
  bool wants(size_t output) const;
  /// The rank that the model declares for the first output, which only it can tell.
  int64_t declaredRank() const;
  /// Whether only the model's caller sees the first output.
  bool isLast() const;
  std::string name() const;

  // Without a fallback, an attribute is required.
  bool hasAttribute(StringRef name) const { return attributes.contains(name); }
  int64_t integer(StringRef name, std::optional<int64_t> fallback = {});
  bool flag(StringRef name, bool fallback = false) { return integer(name, fallback) != 0; }
  int64_t positive(StringRef name, std::optional<int64_t> fallback = {});
  double real(StringRef name, std::optional<double> fallback = {});
  StringRef text(StringRef name);
  /// One of `options`, of which the first is the default.
  StringRef choice(StringRef name, ArrayRef<StringRef> options);
  DType dtype(StringRef name, std::optional<DType> fallback = {});
  Integers integers(StringRef name, std::optional<Integers> fallback = {});
  /// These two are empty if the attribute is absent.
  SmallVector<double> reals(StringRef name);
  SmallVector<StringRef> texts(StringRef name);
  Tensor tensor(StringRef name);
  const GraphProto &graph(StringRef name);
  /// Accepts attributes that cannot affect the results.
  void ignore(ArrayRef<StringRef> names);
  void refuseUnreadAttributes() const;

  /// Imports a subgraph, which sees the names around this node, at the builder's position.
  /// A loop's next step takes the results in the places of the arguments from `firstState` on.
  GraphValues call(const GraphProto &graph, const GraphValues &arguments, size_t firstState = 0);

private:
  friend class Scope;

  /// Null if absent and not required.
  const AttributeProto *read(StringRef name, AttributeProto::Kind kind, bool isRequired);

  const NodeProto &proto;
  Scope &scope;
  std::vector<GraphValue> values;
  std::map<StringRef, const AttributeProto *> attributes, unread;
  const GraphProto *lastCalled = nullptr;
};

} // namespace stickle::onnx
