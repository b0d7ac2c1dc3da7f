#include "import/onnx/Model.h"

#include "import/Limits.h"
#include "import/onnx/Operators.h"
#include "import/onnx/Scope.h"

namespace stickle::onnx {
namespace {

/// Nothing for the domains that are not ONNX's own, whose versions mean little.
std::optional<int64_t> newestOpsetOf(StringRef domain) {
  if (domain.empty())
    return kNewestOpset;
  return domain == "ai.onnx.ml" ? std::optional(kNewestMlOpset) : std::nullopt;
}

/// "5 nodes ('a', 'b', 'c', ...)"
std::string describeNodes(ArrayRef<StringRef> names) {
  constexpr size_t kMaxListed = 3;
  return llvm::formatv("{0} node{1} ('{2}'{3})", names.size(), names.size() == 1 ? "" : "s",
                       llvm::join(names.take_front(kMaxListed), "', '"),
                       names.size() > kMaxListed ? ", ..." : "");
}

/// Names every operator that neither an importer nor a function serves, in one message.
void refuseUnsupportedNodes(const Model &model) {
  std::map<std::string, std::vector<StringRef>> nodesByOperator;
  int64_t count = 0;
  DenseSet<const FunctionProto *> seen;
  std::vector<std::pair<const GraphProto *, Opsets>> graphs{
      {&model.proto.graph, model.proto.opsets}};
  for (size_t next = 0; next < graphs.size(); ++next) {
    auto [graph, opsets] = graphs[next];
    for (const NodeProto &node : graph->nodes) {
      for (const AttributeProto &attribute : node.attributes)
        if (attribute.graph)
          graphs.emplace_back(attribute.graph.get(), opsets);
      int64_t opset = opsetOf(node, opsets);
      if (const FunctionProto *function = model.findFunction(node)) {
        if (seen.insert(function).second)
          graphs.emplace_back(&function->body, model.opsetsWithin(*function));
      } else if (int64_t newest = newestOpsetOf(node.domain).value_or(opset); opset > newest) {
        refuse("the model uses {0}{1}opset {2}, and the newest supported is {3}", node.domain,
               node.domain.empty() ? "" : " ", opset, newest);
      } else if (!findOperator(qualifiedName(node), opset)) {
        nodesByOperator[llvm::formatv("{0}, opset {1}", qualifiedName(node), opset)].push_back(
            nameOf(node));
        ++count;
      }
    }
  }
  std::string lines;
  for (const auto &[op, names] : nodesByOperator)
    lines += "\n  " + op + ": " + describeNodes(names);
  if (StringRef(lines).contains("com.microsoft.nchwc."))
    lines += "\nONNX Runtime lays out 'nchwc' weights for one CPU; save the model again with "
             "ORT_ENABLE_EXTENDED, or compile the original";
  if (count > 0)
    refuse("the model has {0} unsupported node{1}:{2}", count, count == 1 ? "" : "s", lines);
}

/// Refuses a model that has too many.
int64_t countInlinedNodes(const Model &model, const GraphProto &graph, unsigned depth,
                          DenseMap<const GraphProto *, int64_t> &counts) {
  // Recursion and deep nesting are reported later, at their node.
  if (depth > kMaxNesting || !counts.try_emplace(&graph, 0).second)
    return counts.lookup(&graph);
  int64_t count = graph.nodes.size();
  for (const NodeProto &node : graph.nodes) {
    if (const FunctionProto *function = model.findFunction(node))
      count += countInlinedNodes(model, function->body, depth + 1, counts);
    for (const AttributeProto &attribute : node.attributes)
      if (attribute.graph)
        count += countInlinedNodes(model, *attribute.graph, depth + 1, counts);
    if (count > kMaxNodes)
      refuse("the model has more than {0} nodes, with its functions inlined", kMaxNodes);
  }
  return counts[&graph] = count;
}

} // namespace

std::string qualifiedName(const NodeProto &node) {
  return (node.domain.empty() ? node.op : node.domain + "." + node.op).str();
}

StringRef nameOf(const NodeProto &node) {
  const auto *named = llvm::find_if(node.outputs, [](StringRef name) { return !name.empty(); });
  return node.name.empty() && named != node.outputs.end() ? *named : node.name;
}

int64_t opsetOf(const NodeProto &node, const Opsets &opsets) {
  auto found = opsets.find(node.domain);
  // XGBoost's and CatBoost's exports name no default opset. ONNX Runtime then takes its newest.
  return found == opsets.end() ? newestOpsetOf(node.domain).value_or(1) : found->second;
}

Model::Model(const ModelProto &proto, std::shared_ptr<llvm::MemoryBuffer> file)
    : proto(proto), weights(std::move(file)) {
  for (const FunctionProto &function : proto.functions)
    functions[{function.domain, function.name, function.overload}] = &function;
  for (const NodeProto &node : proto.graph.nodes)
    idOf(node, std::nullopt);
  refuseUnsupportedNodes(*this);
  DenseMap<const GraphProto *, int64_t> counts;
  countInlinedNodes(*this, proto.graph, 0, counts);
}

const FunctionProto *Model::findFunction(const NodeProto &node) const {
  auto found = functions.find({node.domain, node.op, node.overload});
  return found == functions.end() ? nullptr : found->second;
}

Opsets Model::opsetsWithin(const FunctionProto &function) const {
  Opsets opsets = function.opsets;
  opsets.insert(proto.opsets.begin(), proto.opsets.end());
  return opsets;
}

unsigned Model::idOf(const NodeProto &node, std::optional<unsigned> caller) {
  return ids.try_emplace({&node, caller}, ids.size()).first->second;
}

std::optional<int64_t> Model::declaredRank(const GraphProto &graph, StringRef name) {
  auto [entry, isNew] = ranks.try_emplace(&graph);
  llvm::StringMap<int64_t> &declared = entry->second;
  auto note = [&](const ValueInfoProto &info) {
    if (info.shape)
      declared.try_emplace(info.name, info.shape->size());
  };
  if (isNew) {
    llvm::for_each(graph.outputs, note);
    llvm::for_each(llvm::map_range(graph.valueInfos, readValueInfo), note);
  }
  return declared.contains(name) ? std::optional(declared.at(name)) : std::nullopt;
}

bool Model::isFinal(StringRef name) {
  if (!finalOutputs) {
    finalOutputs.emplace();
    for (const ValueInfoProto &output : proto.graph.outputs)
      finalOutputs->insert(output.name);
    SmallVector<StringRef> uses;
    for (const NodeProto &node : proto.graph.nodes)
      collectUses(node, uses);
    for (StringRef used : uses)
      finalOutputs->erase(used);
  }
  return finalOutputs->contains(name);
}

} // namespace stickle::onnx
