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
      return scope->equalSizes == equalSizes ? found->second : simplify(found->second);
  refuse("'{0}' is not an input, an initializer or any node's output", name);
}

GraphValue Scope::simplify(const GraphValue &value) const {
  const auto *tensor = std::get_if<Tensor>(&value);
  if (!tensor || !*tensor)
    return value;
  return tensor->restate([&](const Size &size) { return equalSizes->simplify(size); });
}

void Scope::keepSizes(GraphValue &next, const GraphValue &last) const {
  auto *state = std::get_if<Tensor>(&next);
  const auto *before = std::get_if<Tensor>(&last);
  if (!state || !before || state->rank() != before->rank())
    return;
  Shape shape = state->shape();
  for (auto [size, earlier] : llvm::zip_equal(shape, before->shape()))
    if (size != earlier && size == equalSizes->simplify(earlier))
      size = earlier;
  *state = state->reshape(shape);
}

std::optional<int64_t> Scope::declaredRank(StringRef name) const {
  return model.declaredRank(*graph, name);
}

bool Scope::isFinal(StringRef name) const {
  return graph == &model.proto.graph && model.isFinal(name);
}

std::string Scope::fullNameOf(const NodeProto &proto) const {
  return call ? call->name + "/" + nameOf(proto).take_front(kMaxNamePartLength).str()
              : nameOf(proto).str();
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
  inner.graph = graph;
  inner.block = block;
  inner.equalSizes = equalSizes;
  return inner;
}

Scope Scope::enclosed(bool repeats) const {
  Scope inner = nested();
  inner.isRepeat = repeats;
  inner.opsets = opsets;
  inner.outer = this;
  inner.call = call;
  return inner;
}

GraphValues Scope::importGraph(const GraphProto &body, ArrayRef<GraphValue> arguments) {
  graph = &body;
  for (const TensorProto &initializer : body.initializers) {
    try {
      values[initializer.name] = load(initializer);
    } catch (const Refusal &refusal) {
      refuse("initializer '{0}': {1}", initializer.name, refusal.what());
    }
  }
  bindArguments(arguments);
  if (std::exchange(block, builder().getBlock()) == builder().getBlock())
    importNodes(sortNodes(body), body.nodes.size());
  else
    importAndFindEqualities();
  GraphValues results;
  results.reserve(body.outputs.size());
  for (const ValueInfoProto &output : body.outputs)
    results.push_back(lookUp(output.name));
  return results;
}

void Scope::bindArguments(ArrayRef<GraphValue> arguments) {
  std::vector<const ValueInfoProto *> parameters = parametersOf(*graph);
  if (parameters.size() != arguments.size())
    refuse("its body takes {0} inputs, but is given {1}", parameters.size(), arguments.size());
  auto needed = model.needed.find(key());
  bool needsMore = needed != model.needed.end();
  if (needsMore) {
    auto more = std::make_shared<EqualSizes>(*equalSizes);
    for (const Equality &equality : needed->second)
      more->require(equality);
    equalSizes = more;
  }
  for (auto [parameter, argument] : llvm::zip_equal(parameters, arguments))
    values[parameter->name] = needsMore ? simplify(argument) : argument;
}

void Scope::importAndFindEqualities() {
  std::vector<const NodeProto *> nodes = sortNodes(*graph);
  // What a loop's first step needs of the inputs' sizes holds for every step. A graph within the
  // body may not run in that step, so for such a one only the last build counts.
  auto find = [&] {
    std::vector<Equality> &found = model.found[key()];
    if (!isRepeat || found.empty())
      found = equalSizes->findMore(*block);
    return !found.empty();
  };
  // Most sizes meet in a model's first layer, and then the rest need not be imported twice.
  size_t early = depth == 0 && model.mayStartAgain ? nodes.size() / 4 : 0, done = 0;
  try {
    if (early > 0) {
      done = importNodes(nodes, nodes.size(), early);
      if (find())
        throw StartAgain();
    }
    importNodes(ArrayRef(nodes).drop_front(done), nodes.size() - done);
  } catch (const Refusal &) {
    find();
    throw;
  }
  find();
}

size_t Scope::importNodes(ArrayRef<const NodeProto *> nodes, size_t count, size_t enough) {
  size_t done = 0;
  while (done < std::min(count, enough)) {
    try {
      importNode(*nodes[done]);
      ++done;
    } catch (const UnequalBranches &branches) {
      llvm::scope_exit restore([around = builder().getLoc()] { builder().setLoc(around); });
      builder().setLoc(branches.loc);
      done += duplicateTail(nodes.drop_front(done), count - done);
    }
  }
  return done;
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

void Scope::importNode(const NodeProto &proto) {
  unsigned id = model.idOf(proto, call ? std::optional(call->id) : std::nullopt);
  std::string name = fullNameOf(proto);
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
        *tensor = tensor->restate([&](const Size &size) { return shorten(size); });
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
    if (!refusal.loc) {
      refusal.loc = builder().getLoc();
      assumptions().suggestFixedSizes(refusal);
    }
    throw;
  }
}

} // namespace stickle::onnx
