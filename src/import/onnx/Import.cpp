// Makes `@main` from a model's graph, and its signature from the graph's inputs and outputs.
#include "import/onnx/Import.h"

#include "import/onnx/Scope.h"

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

nn::Port describeInput(const ValueInfoProto &info, const nn::ShapeOverrides &overrides) try {
  if (!info.container.empty())
    refuse("its type is '{0}', and only tensors are supported", info.container);
  nn::Port port{info.name.str(), DType::fromOnnx(info.type).name().str()};
  auto given = overrides.shapes.find(port.name);
  if (!info.shape && given == overrides.shapes.end())
    refuse("its rank is unknown; give its shape with --shape");
  for (size_t axis : llvm::seq(info.shape ? info.shape->size() : given->second.size())) {
    if (info.shape && (*info.shape)[axis].size >= 0)
      port.shape.emplace_back((*info.shape)[axis].size);
    else
      port.shape.emplace_back(nameDimension(info, axis));
  }
  return port;
} catch (const Refusal &refusal) {
  refuse("input '{0}': {1}", info.name, refusal.what());
}

Type typeOf(const nn::Port &port, DType dtype) {
  Integers sizes;
  Shape least;
  for (const nn::Dimension &dimension : port.shape) {
    const auto *fixed = std::get_if<int64_t>(&dimension);
    sizes.push_back(fixed ? *fixed : ShapedType::kDynamic);
    least.push_back(fixed ? *fixed : 1);
  }
  expectPossibleShape(least);
  return RankedTensorType::get(sizes, dtype.type());
}

/// A caller may leave anything in the unused bits of an integer that is narrower than its byte.
Tensor acceptInput(Value argument, DType dtype) {
  if (!dtype.isInteger() || dtype.bits() >= 8)
    return {argument, dtype};
  return Tensor(argument, DType::Int8).to(dtype);
}

/// An output's dynamic size takes the name of an input's that it is known to equal.
nn::Port describeOutput(const ValueInfoProto &info, const Tensor &result, ArrayRef<nn::Port> inputs,
                        ArrayRef<GraphValue> arguments) {
  nn::Port port{info.name.str(), result.dtype().name().str()};
  for (auto [axis, size] : llvm::enumerate(result.shape())) {
    nn::Dimension &dimension = port.shape.emplace_back(nameDimension(info, axis));
    for (auto [input, argument] : llvm::zip_equal(inputs, arguments))
      for (auto [name, own] : llvm::zip_equal(input.shape, std::get<Tensor>(argument).shape()))
        if (own == size)
          dimension = name;
    if (size.constant())
      dimension = *size.constant();
  }
  return port;
}

LogicalResult buildMain(Model &model, const nn::ShapeOverrides &overrides) {
  const GraphProto &graph = model.proto.graph;
  std::vector<const ValueInfoProto *> parameters = parametersOf(graph);
  nn::Signature signature;
  llvm::StringSet<> names;
  for (const ValueInfoProto *parameter : parameters) {
    if (!names.insert(parameter->name).second)
      refuse("the model has two inputs named '{0}'", parameter->name);
    signature.inputs.push_back(describeInput(*parameter, overrides));
  }
  if (failed(nn::applyOverrides(builder().getLoc(), signature.inputs, overrides)))
    return failure();

  SmallVector<Type> types;
  for (auto [port, parameter] : llvm::zip_equal(signature.inputs, parameters))
    types.push_back(typeOf(port, DType::fromOnnx(parameter->type)));
  auto main = func::FuncOp::create(builder(), "main", builder().getFunctionType(types, {}));
  builder().setInsertionPointToEnd(main.addEntryBlock());
  GraphValues arguments;
  for (auto [argument, parameter] :
       llvm::zip_equal(nn::bindArguments(builder(), main, signature.inputs), parameters))
    arguments.emplace_back(acceptInput(argument, DType::fromOnnx(parameter->type)));

  if (graph.outputs.empty())
    refuse("the model has no outputs");
  SmallVector<Value> results;
  for (auto [output, value] :
       llvm::zip_equal(graph.outputs, Scope(model).importGraph(graph, arguments))) {
    const auto *result = std::get_if<Tensor>(&value);
    if (!result || !*result || !output.container.empty())
      refuse("output '{0}' is not a tensor, and only tensors are supported", output.name);
    signature.outputs.push_back(describeOutput(output, *result, signature.inputs, arguments));
    results.push_back(result->value());
  }
  func::ReturnOp::create(builder(), results);
  main.setType(builder().getFunctionType(types, ValueRange(results).getTypes()));
  nn::setSignature(main, signature);
  return success();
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
    Model model(proto, file);
    moduleBuilder.setListener(&model.budget);
    if (succeeded(buildMain(model, overrides)))
      return module;
  } catch (const Refusal &refusal) {
    refusal.report(context);
  }
  return nullptr;
}

} // namespace stickle::onnx
