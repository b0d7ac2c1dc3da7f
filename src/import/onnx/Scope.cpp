#include "import/onnx/Scope.h"

#include "import/Limits.h"
#include "import/onnx/Operators.h"
#include "ir/Nodes.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringSet.h"

namespace stickle::onnx {
namespace {

/// A node in a function is named after its callers, so long names would be repeated often.
constexpr size_t kMaxNamePartLength = 500;

/// An If that needs tail duplication.
struct UnequalBranches {
  Location loc;
};

/// The nodes in the file's order, except that each follows those whose outputs it reads.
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

} // namespace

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

std::vector<const ValueInfoProto *> parametersOf(const GraphProto &graph) {
  llvm::StringSet<> initialized;
  for (const TensorProto &initializer : graph.initializers)
    initialized.insert(initializer.name);
  std::vector<const ValueInfoProto *> parameters;
  for (const ValueInfoProto &input : graph.inputs)
    if (!initialized.contains(input.name))
      parameters.push_back(&input);
  return parameters;
}

GraphValue Scope::lookUp(StringRef name) const {
  if (name.empty())
    return Tensor();
  for (const Scope *scope = this; scope; scope = scope->outer)
    if (auto found = scope->values.find(name); found != scope->values.end())
      return found->second;
  refuse("'{0}' is not an input, an initializer or any node's output", name);
}

const AttributeProto *Scope::resolve(const AttributeProto &attribute) const {
  if (attribute.reference.empty())
    return &attribute;
  if (!call)
    refuse("attribute '{0}' refers to a function's attribute, outside any function",
           attribute.name);
  auto found = call->attributes.find(attribute.reference);
  return found == call->attributes.end() ? nullptr : found->second;
}

Scope Scope::nested() const {
  if (depth == kMaxNesting)
    refuse("subgraphs and function calls nest more than {0} deep", kMaxNesting);
  Scope inner(model);
  inner.depth = depth + 1;
  return inner;
}

Scope Scope::enclosed() const {
  Scope inner = nested();
  inner.opsets = opsets;
  inner.outer = this;
  inner.call = call;
  return inner;
}

GraphValues Scope::importGraph(const GraphProto &graph, ArrayRef<GraphValue> arguments) {
  for (const TensorProto &initializer : graph.initializers) {
    try {
      values[initializer.name] = load(initializer);
    } catch (const Refusal &refusal) {
      refuse("initializer '{0}': {1}", initializer.name, refusal.what());
    }
  }
  std::vector<const ValueInfoProto *> parameters = parametersOf(graph);
  if (parameters.size() != arguments.size())
    refuse("its body takes {0} inputs, but is given {1}", parameters.size(), arguments.size());
  for (auto [parameter, argument] : llvm::zip_equal(parameters, arguments))
    values[parameter->name] = argument;
  importNodes(graph, sortNodes(graph), graph.nodes.size());
  GraphValues results;
  results.reserve(graph.outputs.size());
  for (const ValueInfoProto &output : graph.outputs)
    results.push_back(lookUp(output.name));
  return results;
}

void Scope::importNodes(const GraphProto &graph, ArrayRef<const NodeProto *> nodes, size_t count) {
  for (size_t done = 0; done < count;) {
    try {
      importNode(*nodes[done]);
      ++done;
    } catch (const UnequalBranches &branches) {
      llvm::scope_exit restore([around = builder().getLoc()] { builder().setLoc(around); });
      builder().setLoc(branches.loc);
      done += duplicateTail(graph, nodes.drop_front(done), count - done);
    }
  }
}

GraphValues Scope::importCall(const FunctionProto &function, const Node &node, Call call) {
  call.attributes = node.attributes;
  for (const AttributeProto &fallback : function.defaults)
    call.attributes.try_emplace(fallback.name, &fallback);
  GraphValues arguments = node.values;
  arguments.resize(std::max(arguments.size(), function.body.inputs.size()));
  Scope inner = nested();
  inner.opsets = model.opsetsWithin(function);
  inner.call = &call;
  return inner.importGraph(function.body, arguments);
}

Size Scope::shorten(const Size &size) {
  if (size.constant())
    return size;
  auto named = std::ranges::find(sizeNames, size, &std::pair<Size, Size>::first);
  if (named != sizeNames.end())
    return named->second;
  std::optional<Size> name = nameIfLong(builder(), size);
  return name ? sizeNames.emplace_back(size, *name).second : size;
}

Tensor Scope::shorten(const Tensor &tensor) {
  if (!tensor.isKnown())
    return tensor.reshape(
        llvm::map_to_vector(tensor.shape(), [&](const Size &size) { return shorten(size); }));
  Scalars elements = tensor.elements();
  bool changed = false;
  for (Scalar &element : elements) {
    if (!element.expression())
      continue;
    if (Size name = shorten(element.size()); name != element.size()) {
      element = element.isKnownNonNegative() ? Scalar::dimension(name) : name;
      changed = true;
    }
  }
  return changed ? Tensor::of(elements, tensor.dtype(), tensor.shape()) : tensor;
}

void Scope::importNode(const NodeProto &proto) {
  unsigned id = model.idOf(proto, call ? std::optional(call->id) : std::nullopt);
  std::string name = call ? call->name + "/" + nameOf(proto).take_front(kMaxNamePartLength).str()
                          : nameOf(proto).str();
  Location around = builder().getLoc();
  llvm::scope_exit restore([&] { builder().setLoc(around); });
  builder().setLoc(nn::nodeLocation(builder().getContext(), id, name, proto.op));

  try {
    model.budget.expectLeft();
    Node node(proto, opsetOf(proto, opsets), *this);
    GraphValues results;
    if (const FunctionProto *function = model.findFunction(proto)) {
      results = importCall(*function, node, {id, name.substr(0, kMaxNamePartLength)});
    } else if (const Operator *row = findOperator(qualifiedName(proto), node.opset)) {
      results = row->import(node);
      node.refuseUnreadAttributes();
    }
    model.budget.charge(proto, results);
    for (GraphValue &result : results)
      if (auto *tensor = std::get_if<Tensor>(&result); tensor && *tensor)
        *tensor = shorten(*tensor);
    for (auto [position, output] : llvm::enumerate(proto.outputs)) {
      if (position < results.size())
        values[output] = results[position];
      else if (!output.empty())
        refuse("output {0} ('{1}') is not supported", position, output);
    }
  } catch (const TypeMismatch &mismatch) {
    if (qualifiedName(proto) == "If" && !model.findFunction(proto))
      throw UnequalBranches{builder().getLoc()};
    throw Refusal(mismatch.what(), builder().getLoc());
  } catch (Refusal &refusal) {
    if (!refusal.loc)
      refusal.loc = builder().getLoc();
    throw;
  }
}

} // namespace stickle::onnx
