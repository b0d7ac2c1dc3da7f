#include "import/onnx/Scope.h"

#include "import/onnx/NodeOrder.h"
#include "import/onnx/Operators.h"
#include "nn/Nodes.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringSet.h"

namespace stickle::onnx {
namespace {

/// A node in a function is named after its callers, so long names would be repeated often.
constexpr size_t kLongestNamePart = 500;

std::string qualifiedName(const NodeProto &node) {
  return (node.domain.empty() ? node.op : node.domain + "." + node.op).str();
}

/// A node without a name goes by its first output's.
StringRef nameOf(const NodeProto &node) {
  const auto *named = llvm::find_if(node.outputs, [](StringRef name) { return !name.empty(); });
  return node.name.empty() && named != node.outputs.end() ? *named : node.name;
}

int64_t opsetOf(const NodeProto &node, const Opsets &opsets) {
  auto found = opsets.find(node.domain);
  return found == opsets.end() ? 1 : found->second;
}

/// An If that needs a Fork.
struct UnequalBranches {
  explicit UnequalBranches(Location loc) : loc(loc) {}
  Location loc;
};

Opsets opsetsWithin(const FunctionProto &function, const ModelProto &model) {
  Opsets opsets = function.opsets;
  opsets.insert(model.opsets.begin(), model.opsets.end());
  return opsets;
}

} // namespace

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

Model::Model(const ModelProto &proto, std::shared_ptr<llvm::MemoryBuffer> file)
    : proto(proto), weights(std::move(file)) {
  for (const FunctionProto &function : proto.functions)
    functions[{function.domain, function.name, function.overload}] = &function;
  for (const NodeProto &node : proto.graph.nodes)
    idOf(node, std::nullopt);
}

const FunctionProto *Model::findFunction(const NodeProto &node) const {
  auto found = functions.find({node.domain, node.op, node.overload});
  return found == functions.end() ? nullptr : found->second;
}

unsigned Model::idOf(const NodeProto &node, std::optional<unsigned> caller) {
  return ids.try_emplace({&node, caller}, ids.size()).first->second;
}

void Model::rejectUnsupportedNodes() const {
  std::string lines;
  int64_t count = 0;
  DenseSet<const FunctionProto *> seen;
  std::vector<std::pair<const GraphProto *, Opsets>> graphs{{&proto.graph, proto.opsets}};
  for (size_t next = 0; next < graphs.size(); ++next) {
    auto [graph, opsets] = graphs[next];
    for (const NodeProto &node : graph->nodes) {
      for (const AttributeProto &attribute : node.attributes)
        if (attribute.graph)
          graphs.emplace_back(attribute.graph.get(), opsets);
      int64_t opset = opsetOf(node, opsets);
      if (const FunctionProto *function = findFunction(node)) {
        if (seen.insert(function).second)
          graphs.emplace_back(&function->body, opsetsWithin(*function, proto));
      } else if (node.domain.empty() && opset > kNewestOpset) {
        reject("the model uses opset {0}, and the newest supported is {1}", opset, kNewestOpset);
      } else if (!findOperator(qualifiedName(node), opset)) {
        lines +=
            llvm::formatv("\n  '{0}': {1}, opset {2}", nameOf(node), qualifiedName(node), opset);
        ++count;
      }
    }
  }
  if (StringRef(lines).contains("com.microsoft.nchwc."))
    lines += "\nONNX Runtime lays out 'nchwc' weights for one CPU; save the model again with "
             "ORT_ENABLE_EXTENDED, or compile the original";
  if (count > 0)
    reject("the model has {0} unsupported node{1}:{2}", count, count == 1 ? "" : "s", lines);
}

Item Scope::lookUp(StringRef name) const {
  if (name.empty())
    return Tensor();
  for (const Scope *scope = this; scope; scope = scope->outer)
    if (auto found = scope->items.find(name); found != scope->items.end())
      return found->second;
  reject("'{0}' is not an input, an initializer or any node's output", name);
}

const AttributeProto *Scope::resolve(const AttributeProto &attribute) const {
  if (attribute.reference.empty())
    return &attribute;
  if (!call)
    reject("attribute '{0}' refers to a function's attribute, outside any function",
           attribute.name);
  auto found = call->attributes.find(attribute.reference);
  return found == call->attributes.end() ? nullptr : found->second;
}

Scope Scope::nested() const {
  if (depth == kMostNesting)
    reject("subgraphs and function calls nest more than {0} deep", kMostNesting);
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

std::vector<Item> Scope::importGraph(const GraphProto &graph, ArrayRef<Item> arguments) {
  for (const TensorProto &initializer : graph.initializers) {
    try {
      items[initializer.name] = load(initializer);
    } catch (const Rejection &rejection) {
      reject("initializer '{0}': {1}", initializer.name, rejection.what());
    }
  }
  std::vector<const ValueInfoProto *> parameters = parametersOf(graph);
  if (parameters.size() != arguments.size())
    reject("its body takes {0} inputs, but is given {1}", parameters.size(), arguments.size());
  for (auto [parameter, argument] : llvm::zip_equal(parameters, arguments))
    items[parameter->name] = argument;
  importNodes(graph, sortNodes(graph), graph.nodes.size());
  std::vector<Item> results;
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
    } catch (const UnequalBranches &fork) {
      llvm::scope_exit restore([around = builder().getLoc()] { builder().setLoc(around); });
      builder().setLoc(fork.loc);
      done += importFork(graph, nodes.drop_front(done), count - done);
    }
  }
}

std::vector<Item> Scope::importCall(const FunctionProto &function, const Node &node, Call call) {
  call.attributes = node.attributes;
  for (const AttributeProto &fallback : function.defaults)
    call.attributes.try_emplace(fallback.name, &fallback);
  std::vector<Item> arguments = node.items;
  arguments.resize(std::max(arguments.size(), function.body.inputs.size()));
  Scope inner = nested();
  inner.opsets = opsetsWithin(function, model.proto);
  inner.call = &call;
  return inner.importGraph(function.body, arguments);
}

void Scope::importNode(const NodeProto &proto) {
  if (++model.importedNodes > kMostNodes)
    reject("the model has more than {0} nodes, with its functions inlined", kMostNodes);
  unsigned id = model.idOf(proto, call ? std::optional(call->id) : std::nullopt);
  std::string name = call ? call->name + "/" + nameOf(proto).take_front(kLongestNamePart).str()
                          : nameOf(proto).str();
  Location around = builder().getLoc();
  llvm::scope_exit restore([&] { builder().setLoc(around); });
  builder().setLoc(nn::nodeLocation(builder().getContext(), id, name, proto.op));

  try {
    Node node(proto, opsetOf(proto, opsets), *this);
    std::vector<Item> results;
    if (const FunctionProto *function = model.findFunction(proto)) {
      results = importCall(*function, node, {id, name.substr(0, kLongestNamePart)});
    } else if (const Operator *row = findOperator(qualifiedName(proto), node.opset)) {
      results = row->import(node);
      node.rejectUnreadAttributes();
    }
    for (Item &result : results)
      if (auto *tensor = std::get_if<Tensor>(&result); tensor && *tensor)
        *tensor = sizeNames.shorten(*tensor);
    for (auto [position, output] : llvm::enumerate(proto.outputs)) {
      if (position < results.size())
        items[output] = results[position];
      else if (!output.empty())
        reject("output {0} ('{1}') is not supported", position, output);
    }
  } catch (const Mismatch &mismatch) {
    if (qualifiedName(proto) == "If" && !model.findFunction(proto))
      throw UnequalBranches(builder().getLoc());
    throw NodeRejection(builder().getLoc(), mismatch.what());
  } catch (const Rejection &rejection) {
    throw NodeRejection(builder().getLoc(), rejection.what());
  }
}

} // namespace stickle::onnx
