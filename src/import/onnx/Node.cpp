#include "import/onnx/Node.h"

#include "import/onnx/Scope.h"

namespace stickle::onnx {
namespace {

/// A writer may leave out a value that is its type's zero.
template <typename List> auto lastOrZero(const List &values) {
  return values.empty() ? typename List::value_type() : values.back();
}

} // namespace

Node::Node(const NodeProto &proto, int64_t opset, Scope &scope)
    : opset(opset), proto(proto), scope(scope) {
  for (StringRef name : proto.inputs)
    values.push_back(scope.lookUp(name));
  for (const AttributeProto &attribute : proto.attributes)
    if (const AttributeProto *resolved = scope.resolve(attribute))
      attributes[attribute.name] = resolved;
  unread = attributes;
  // The first opsets have this hint about reusing memory on many operators.
  ignore({"consumed_inputs"});
}

bool Node::has(size_t position) const {
  if (position >= values.size())
    return false;
  const auto *tensor = std::get_if<Tensor>(&values[position]);
  return !tensor || *tensor;
}

const GraphValue &Node::value(size_t position) const {
  if (!has(position))
    refuse("input {0} is missing", position);
  return values[position];
}

Tensor Node::operator[](size_t position) const {
  if (const auto *tensor = std::get_if<Tensor>(&value(position)))
    return *tensor;
  refuse("input '{0}' must be a tensor, not a sequence", proto.inputs[position]);
}

const Sequence &Node::sequence(size_t position) const {
  if (const auto *sequence = std::get_if<Sequence>(&value(position)))
    return *sequence;
  refuse("input '{0}' must be a sequence, not a tensor", proto.inputs[position]);
}

Tensors Node::inputs() const {
  return llvm::map_to_vector<2>(llvm::seq(std::max<size_t>(values.size(), 1)),
                                [&](size_t position) { return (*this)[position]; });
}

Tensors Node::firstInputs(size_t count) const {
  return llvm::map_to_vector<2>(llvm::seq(count), [&](size_t input) { return optional(input); });
}

Scalar Node::scalar(size_t position, const Scalar &fallback) const {
  return has(position) ? (*this)[position].item() : fallback;
}

std::optional<Scalars> Node::list(StringRef name, size_t position, int64_t since) {
  if (opset < since && hasAttribute(name))
    return llvm::to_vector_of<Scalar, 4>(integers(name));
  if (!has(position))
    return std::nullopt;
  auto toIndex = [](const Scalar &number) { return number.to(DType::Index); };
  return llvm::map_to_vector<4>((*this)[position].expectIntegers(name).elements(), toIndex);
}

bool Node::hasDynamicList(size_t position) const {
  return has(position) && !(*this)[position].count().constant();
}

int64_t Node::declaredRank() const {
  std::optional<int64_t> rank = wants(0) ? scope.declaredRank(proto.outputs[0]) : std::nullopt;
  if (!rank)
    refuse("its result's rank depends on the length of a list, and the model declares neither; fix "
           "the length with --shape or --dim");
  return *rank;
}

bool Node::isLast() const { return wants(0) && scope.isFinal(proto.outputs[0]); }

std::string Node::name() const { return scope.fullNameOf(proto); }

bool Node::wants(size_t output) const {
  return output < proto.outputs.size() && !proto.outputs[output].empty();
}

const AttributeProto *Node::read(StringRef name, AttributeProto::Kind kind, bool isRequired) {
  auto found = attributes.find(name);
  if (found == attributes.end()) {
    if (isRequired)
      refuse("attribute '{0}' is missing", name);
    return nullptr;
  }
  constexpr const char *kKindNames[] = {
      "",        "a float",          "an integer",         "a string",         "a tensor",
      "a graph", "a list of floats", "a list of integers", "a list of strings"};
  const AttributeProto &attribute = *found->second;
  bool isHollow = (kind == AttributeProto::Tensor && !attribute.tensor) ||
                  (kind == AttributeProto::Graph && !attribute.graph);
  if (attribute.kind != kind || isHollow)
    refuse("attribute '{0}' must be {1}", name, kKindNames[kind]);
  unread.erase(name);
  return &attribute;
}

int64_t Node::integer(StringRef name, std::optional<int64_t> fallback) {
  const AttributeProto *attribute = read(name, AttributeProto::Int, !fallback);
  return attribute ? lastOrZero(attribute->integers) : *fallback;
}

int64_t Node::positive(StringRef name, std::optional<int64_t> fallback) {
  int64_t number = integer(name, fallback);
  if (number < 1 || !llvm::isInt<32>(number))
    refuse("attribute '{0}' cannot be {1}", name, number);
  return number;
}

double Node::real(StringRef name, std::optional<double> fallback) {
  const AttributeProto *attribute = read(name, AttributeProto::Float, !fallback);
  // The specification's defaults are float32 too.
  return attribute ? lastOrZero(attribute->reals) : float(*fallback);
}

StringRef Node::text(StringRef name) {
  return lastOrZero(read(name, AttributeProto::String, true)->texts);
}

StringRef Node::choice(StringRef name, ArrayRef<StringRef> options) {
  StringRef chosen = hasAttribute(name) ? text(name) : "";
  if (chosen.empty())
    return options.front();
  if (!llvm::is_contained(options, chosen))
    refuse("attribute '{0}' is '{1}', but must be one of: {2}", name, chosen,
           llvm::join(options, ", "));
  return chosen;
}

DType Node::dtype(StringRef name, std::optional<DType> fallback) {
  int64_t code = fallback ? integer(name, 0) : integer(name);
  return code == 0 && fallback ? *fallback : DType::fromOnnx(code);
}

Integers Node::integers(StringRef name, std::optional<Integers> fallback) {
  const AttributeProto *attribute = read(name, AttributeProto::Ints, !fallback);
  return attribute ? Integers(ArrayRef(attribute->integers)) : *fallback;
}

SmallVector<double> Node::reals(StringRef name) {
  const AttributeProto *attribute = read(name, AttributeProto::Floats, false);
  return SmallVector<double>(attribute ? ArrayRef(attribute->reals) : ArrayRef<double>());
}

SmallVector<StringRef> Node::texts(StringRef name) {
  const AttributeProto *attribute = read(name, AttributeProto::Strings, false);
  return SmallVector<StringRef>(attribute ? ArrayRef(attribute->texts) : ArrayRef<StringRef>());
}

Tensor Node::tensor(StringRef name) {
  return scope.load(*read(name, AttributeProto::Tensor, true)->tensor);
}

const GraphProto &Node::graph(StringRef name) {
  return *read(name, AttributeProto::Graph, true)->graph;
}

void Node::ignore(ArrayRef<StringRef> names) {
  for (StringRef name : names)
    unread.erase(name);
}

void Node::refuseUnreadAttributes() const {
  if (!unread.empty())
    refuse("attribute '{0}' is not supported at opset {1}",
           llvm::join(llvm::make_first_range(unread), "', '"), opset);
}

GraphValues Node::call(const GraphProto &graph, const GraphValues &arguments, size_t firstState) {
  Scope inner = scope.enclosed(/*repeats=*/std::exchange(lastCalled, &graph) == &graph);
  GraphValues results = inner.importGraph(graph, arguments);
  for (auto [next, last] : llvm::zip(results, ArrayRef(arguments).drop_front(firstState)))
    inner.keepSizes(next, last);
  return results;
}

} // namespace stickle::onnx
