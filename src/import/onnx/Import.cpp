// Makes `@main` from a model's graph, and its signature from the graph's inputs and outputs.
#include "import/onnx/Import.h"

#include "import/onnx/Bundles.h"
#include "import/onnx/Scope.h"
#include "runtime/ElementTypes.h"

#include "llvm/ADT/StringSet.h"

namespace stickle::onnx {
namespace {

/// Exporters also write "?" and the like for a size of which nothing is known.
bool isProperName(StringRef dimension) {
  return !llvm::is_contained({"", "?", "-1", "None", "*"}, dimension);
}

std::string nameDimension(const ValueInfoProto &info, size_t axis) {
  if (info.shape && axis < info.shape->size() && isProperName((*info.shape)[axis].name))
    return (*info.shape)[axis].name.str();
  return llvm::formatv("{0}[{1}]", info.name, axis);
}

Bundle describeInput(const ValueInfoProto &info, const nn::ShapeOverrides &overrides) try {
  Bundle input = Bundle::declaredAs(info);
  std::vector<nn::Dimension> &shape = input.whole.shape;
  if (input.container == Bundle::Container::Map) {
    shape.emplace_back(input.whole.name + "[0]");
    return input;
  }
  auto given = overrides.shapes.find(input.whole.name);
  input.hasRank = info.shape || given != overrides.shapes.end();
  if (!input.hasRank && input.container == Bundle::Container::Sequence)
    return input;
  if (!input.hasRank)
    refuse("its rank is unknown; give its shape with --shape, in which a size may be ?");
  for (size_t axis : llvm::seq(info.shape ? info.shape->size() : given->second.size())) {
    if (info.shape && (*info.shape)[axis].size >= 0)
      shape.emplace_back((*info.shape)[axis].size);
    else
      shape.emplace_back(nameDimension(info, axis));
  }
  return input;
} catch (const Refusal &refusal) {
  refuse("input '{0}': {1}", info.name, refusal.what());
}

DType dtypeOf(const nn::Port &port) { return DType::fromOnnx(findElementType(port.type)->code); }

Type typeOf(const nn::Port &port) {
  Integers sizes;
  Shape least;
  for (const nn::Dimension &dimension : port.shape) {
    const auto *fixed = std::get_if<int64_t>(&dimension);
    sizes.push_back(fixed ? *fixed : ShapedType::kDynamic);
    least.push_back(fixed ? *fixed : 1);
  }
  expectPossibleShape(least);
  return RankedTensorType::get(sizes, dtypeOf(port).type());
}

/// A caller may leave anything in the unused bits of an integer that is narrower than its byte.
Tensor acceptInput(Value argument, DType dtype) {
  if (!dtype.isInteger() || dtype.bits() >= 8)
    return {argument, dtype};
  return Tensor(argument, DType::Int8).to(dtype);
}

/// An output's dynamic size takes the name of an input's that it is known to equal.
Disassembly takeApart(const ValueInfoProto &info, const GraphValue &value,
                      ArrayRef<nn::Port> inputs, ArrayRef<Tensor> arguments) try {
  Disassembly output(info, value);
  for (auto [axis, size] : llvm::enumerate(output.sizes)) {
    nn::Dimension &dimension = output.bundle.whole.shape.emplace_back(nameDimension(info, axis));
    for (auto [input, argument] : llvm::zip_equal(inputs, arguments))
      for (auto [name, own] : llvm::zip_equal(input.shape, argument.shape()))
        if (size && own == *size)
          dimension = name;
    if (size && size->constant())
      dimension = *size->constant();
  }
  return output;
} catch (const Refusal &refusal) {
  refuse("output '{0}': {1}", info.name, refusal.what());
}

/// Drops the initializers of the inputs that are to be fed.
void unfreezeInputs(GraphProto &graph, const std::set<std::string> &accepted) {
  for (StringRef name : accepted) {
    expectCase(name);
    if (!name.consume_front(kFeedCase))
      continue;
    auto input = std::ranges::find(graph.inputs, name, &ValueInfoProto::name);
    auto initializer = std::ranges::find(graph.initializers, name, &TensorProto::name);
    if (input == graph.inputs.end() || initializer == graph.initializers.end())
      refuse("the model has no input '{0}' with an initializer", name);
    if (!input->shape)
      input->shape.emplace(initializer->dims.size());
    graph.initializers.erase(initializer);
  }
}

void noteConstantInputs(ModuleOp module, const GraphProto &graph) {
  SmallPtrSet<const ValueInfoProto *, 8> parameters(llvm::from_range, parametersOf(graph));
  SmallVector<StringRef> names;
  for (const ValueInfoProto &input : graph.inputs)
    if (!parameters.contains(&input))
      names.push_back(input.name);
  if (!names.empty())
    module->setAttr(nn::kConstantInputsAttr, builder().getStrArrayAttr(names));
}

std::vector<Bundle> describeInputs(const GraphProto &graph, const nn::ShapeOverrides &overrides) {
  std::vector<Bundle> inputs;
  std::vector<nn::Port> wholes;
  llvm::StringSet<> names;
  for (const ValueInfoProto *parameter : parametersOf(graph)) {
    if (!names.insert(parameter->name).second)
      refuse("the model has two inputs named '{0}'", parameter->name);
    wholes.push_back(inputs.emplace_back(describeInput(*parameter, overrides)).whole);
  }
  if (failed(nn::applyOverrides(builder().getLoc(), wholes, overrides)))
    throw Refusal::alreadyReported();
  for (auto [input, whole] : llvm::zip_equal(inputs, wholes))
    input.whole = std::move(whole);
  return inputs;
}

std::vector<nn::Port> partsOf(ArrayRef<Bundle> bundles) {
  std::vector<nn::Port> ports;
  for (const Bundle &bundle : bundles)
    llvm::append_range(ports, bundle.parts());
  return ports;
}

/// Replaces what an earlier attempt left in the module. Gives the cases that its nodes have.
std::set<std::string> buildMain(ModuleOp module, Model &model, ArrayRef<Bundle> inputs,
                                const std::set<std::string> &accepted) {
  module.getBody()->clear();
  builder().setInsertionPointToEnd(module.getBody());
  model.budget.reset();
  model.found.clear();

  const GraphProto &graph = model.proto.graph;
  nn::Signature signature{partsOf(inputs)};
  SmallVector<Type> types = llvm::map_to_vector(signature.inputs, typeOf);
  auto main = func::FuncOp::create(builder(), "main", builder().getFunctionType(types, {}));
  builder().setInsertionPointToEnd(main.addEntryBlock());
  Assumptions assumed(main, signature.inputs, accepted);
  Tensors parts;
  for (auto [argument, port] : llvm::zip_equal(main.getArguments(), signature.inputs))
    parts.push_back(acceptInput(argument, dtypeOf(port)));
  GraphValues arguments;
  for (size_t next = 0; const Bundle &input : inputs)
    arguments.push_back(input.assemble(parts, next));

  if (graph.outputs.empty())
    refuse("the model has no outputs");
  SmallVector<Value> results;
  for (auto [info, value] :
       llvm::zip_equal(graph.outputs, Scope(model).importGraph(graph, arguments))) {
    Disassembly output = takeApart(info, value, signature.inputs, parts);
    llvm::append_range(signature.outputs, output.bundle.parts());
    llvm::append_range(results, llvm::map_range(output.parts, std::mem_fn(&Tensor::value)));
  }
  model.strings.publish(main.front());
  func::ReturnOp::create(builder(), results);
  main.setType(builder().getFunctionType(types, ValueRange(results).getTypes()));
  nn::setSignature(main, signature);
  return std::move(assumed.nodeCases);
}

/// It is no error, since the same options may serve several models, or fix an If's condition.
void warnOfUnknownNodes(Location loc, const std::set<std::string> &accepted,
                        const std::set<std::string> &nodeCases) {
  for (const std::string &given : accepted) {
    bool isSqueeze = given.starts_with(kSqueezeCase);
    if ((!isSqueeze && !given.starts_with(kBranchCase)) || nodeCases.contains(given))
      continue;
    auto nearest = std::ranges::min_element(
        nodeCases, {}, [&](StringRef known) { return known.edit_distance(given); });
    emitWarning(loc) << "--accept '" << given << "' has no effect, since it matches no "
                     << (isSqueeze ? "axis of a Squeeze without `axes`" : "If")
                     << (nodeCases.empty() ? "" : "; the nearest case is '" + *nearest + "'");
  }
}

/// Makes the next import start from what this one found. Says whether that is anything.
bool keepFindings(Model &model) {
  bool isNew = false;
  for (const auto &[graph, equalities] : model.found) {
    if (!equalities.empty())
      llvm::append_range(model.needed[graph], equalities);
    isNew |= !equalities.empty();
  }
  return isNew;
}

/// Imports until no more sizes turn out to be equal, as EqualSizes.h explains. Gives what the
/// last `buildMain` did.
std::set<std::string> settleMain(ModuleOp module, Model &model,
                                 const nn::ShapeOverrides &overrides) {
  std::vector<Bundle> inputs = describeInputs(model.proto.graph, overrides);
  auto namesakes = nn::findNamesakes(partsOf(inputs));
  // Every import gives a right model, and no exported one gains from more than this many.
  constexpr int kMaxAttempts = 4;
  for (int attempt = 1;; ++attempt) {
    model.mayStartAgain = attempt == 1;
    try {
      std::set<std::string> nodeCases = buildMain(module, model, inputs, overrides.accepted);
      if (attempt == kMaxAttempts || !keepFindings(model))
        return nodeCases;
    } catch (const StartAgain &) {
      keepFindings(model);
    } catch (const Refusal &) {
      if (model.budget.isSpent() || namesakes.empty())
        throw;
      if (attempt == kMaxAttempts || !keepFindings(model))
        break;
    }
  }

  // A rank, or a size that must be fixed, may follow from the names alone.
  for (auto [repeat, first] : namesakes)
    model.needed[{&model.proto.graph, ""}].push_back({first, repeat, module.getLoc()});
  model.mayStartAgain = false;
  return buildMain(module, model, inputs, overrides.accepted);
}

ModelProto read(const llvm::MemoryBuffer &file) try {
  ModelProto proto = readModel(file.getBuffer());
  if (proto.opsets.empty() && !proto.graph.nodes.empty())
    refuse("it names no opset, so it may be cut short");
  return proto;
} catch (const Refusal &refusal) {
  refuse("cannot read '{0}': {1}", file.getBufferIdentifier(), refusal.what());
}

} // namespace

OwningOpRef<ModuleOp> importModel(MLIRContext &context,
                                  const std::shared_ptr<llvm::MemoryBuffer> &file,
                                  const nn::ShapeOverrides &overrides) {
  Location nowhere = UnknownLoc::get(&context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(nowhere);
  ImplicitLocOpBuilder moduleBuilder = ImplicitLocOpBuilder::atBlockEnd(nowhere, module->getBody());
  BuilderScope scope(moduleBuilder);
  try {
    ModelProto proto = read(*file);
    unfreezeInputs(proto.graph, overrides.accepted);
    noteConstantInputs(*module, proto.graph);
    Model model(proto, file);
    moduleBuilder.setListener(&model.budget);
    warnOfUnknownNodes(nowhere, overrides.accepted, settleMain(*module, model, overrides));
    return module;
  } catch (const Refusal &refusal) {
    refusal.report(context);
  }
  return nullptr;
}

} // namespace stickle::onnx
