#include "ir/Signature.h"

#include "ir/Checks.h"
#include "ir/Tensors.h"

#include "llvm/ADT/StringExtras.h"

namespace stickle::nn {
namespace {

/// The sizes that `--shape` gives to the dimensions of each name.
using SizesByName = std::map<std::string, std::set<int64_t>>;

LogicalResult applyShape(Location loc, Port &input, ArrayRef<int64_t> shape,
                         const std::map<std::string, int64_t> &dims, SizesByName &given) {
  if (shape.size() != input.shape.size())
    return emitError(loc) << "input '" << input.name << "' has " << input.shape.size()
                          << " dimensions, but the shape given for it has " << shape.size();
  for (auto [axis, size, dimension] : llvm::enumerate(shape, input.shape)) {
    if (size < 0)
      continue;
    if (const auto *name = std::get_if<std::string>(&dimension)) {
      given[*name].insert(size);
      dimension = dims.contains(*name) ? dims.at(*name) : size;
    }
    if (int64_t fixed = std::get<int64_t>(dimension); fixed != size)
      return emitError(loc) << "dimension " << axis << " of input '" << input.name << "' is "
                            << fixed << ", so it cannot be set to " << size;
  }
  return success();
}

/// Leaves room in a call's message for what follows the name.
std::string abbreviate(StringRef name) {
  constexpr size_t kKeptBytes = 75;
  return escapeBraces(
      name.size() <= 2 * kKeptBytes
          ? name.str()
          : (name.take_front(kKeptBytes) + "..." + name.take_back(kKeptBytes)).str());
}

} // namespace

DictionaryAttr toAttribute(Builder &builder, const Port &port) {
  SmallVector<Attribute> shape;
  for (const Dimension &dimension : port.shape) {
    if (const auto *name = std::get_if<std::string>(&dimension))
      shape.push_back(builder.getStringAttr(*name));
    else
      shape.push_back(builder.getI64IntegerAttr(std::get<int64_t>(dimension)));
  }
  SmallVector<NamedAttribute> fields{{"name", builder.getStringAttr(port.name)},
                                     {"type", builder.getStringAttr(port.type)},
                                     {"shape", builder.getArrayAttr(shape)}};
  if (!port.features.empty())
    fields.emplace_back("features",
                        builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(port.features)));
  if (port.categories)
    fields.emplace_back("categories", port.categories);
  if (port.bundle)
    fields.emplace_back("bundle", port.bundle);
  return builder.getDictionaryAttr(fields);
}

Port toPort(DictionaryAttr attribute) {
  Port port{attribute.getAs<StringAttr>("name").str(), attribute.getAs<StringAttr>("type").str()};
  for (Attribute dimension : attribute.getAs<ArrayAttr>("shape")) {
    if (auto name = dyn_cast<StringAttr>(dimension))
      port.shape.emplace_back(name.str());
    else
      port.shape.emplace_back(cast<IntegerAttr>(dimension).getInt());
  }
  if (auto features = attribute.getAs<ArrayAttr>("features"))
    for (StringRef name : features.getAsValueRange<StringAttr>())
      port.features.push_back(name.str());
  port.categories = attribute.getAs<DictionaryAttr>("categories");
  port.bundle = attribute.getAs<DictionaryAttr>("bundle");
  return port;
}

LogicalResult applyOverrides(Location loc, std::vector<Port> &inputs,
                             const ShapeOverrides &overrides) {
  std::set<std::string> names;
  for (const Port &input : inputs)
    for (const Dimension &dimension : input.shape)
      if (const auto *name = std::get_if<std::string>(&dimension))
        names.insert(*name);

  SizesByName given;
  for (const auto &[name, shape] : overrides.shapes) {
    auto input = std::ranges::find(inputs, name, &Port::name);
    if (input == inputs.end())
      return emitError(loc) << "the model has no input '" << name << "'; its inputs are: "
                            << llvm::join(llvm::map_range(inputs, std::mem_fn(&Port::name)), ", ");
    if (failed(applyShape(loc, *input, shape, overrides.dims, given)))
      return failure();
  }
  for (const auto &[name, size] : overrides.dims) {
    if (!names.contains(name))
      return emitError(loc) << "the model has no dynamic dimension '" << name
                            << "'; it has: " << (names.empty() ? "none" : llvm::join(names, ", "));
    if (size < 0)
      return emitError(loc) << "dimension '" << name << "' cannot be " << size;
    given[name].insert(size);
  }

  for (Port &input : inputs)
    for (Dimension &dimension : input.shape)
      if (const auto *name = std::get_if<std::string>(&dimension); name && given[*name].size() == 1)
        dimension = *given[*name].begin();
  return success();
}

func::FuncOp mainOf(ModuleOp module) { return module.lookupSymbol<func::FuncOp>("main"); }

void setSignature(func::FuncOp main, const Signature &signature) {
  OpBuilder builder(main);
  auto describe = [&](const Port &port) {
    return builder.getDictionaryAttr(builder.getNamedAttr(kPortAttr, toAttribute(builder, port)));
  };
  main.setAllArgAttrs(llvm::map_to_vector(signature.inputs, describe));
  main.setAllResultAttrs(llvm::map_to_vector(signature.outputs, describe));
}

Signature signatureOf(func::FuncOp main) {
  Signature signature;
  for (unsigned position : llvm::seq(main.getNumArguments()))
    if (auto port = main.getArgAttrOfType<DictionaryAttr>(position, kPortAttr))
      signature.inputs.push_back(toPort(port));
  for (unsigned position : llvm::seq(main.getNumResults()))
    if (auto port = main.getResultAttrOfType<DictionaryAttr>(position, kPortAttr))
      signature.outputs.push_back(toPort(port));
  return signature;
}

std::map<InputAxis, InputAxis> findNamesakes(ArrayRef<Port> inputs) {
  llvm::StringMap<InputAxis> firsts;
  std::map<InputAxis, InputAxis> namesakes;
  for (auto [position, input] : llvm::enumerate(inputs))
    for (auto [axis, dimension] : llvm::enumerate(input.shape))
      if (const auto *name = std::get_if<std::string>(&dimension))
        if (auto [first, isNew] = firsts.try_emplace(*name, position, axis); !isNew)
          namesakes[{position, axis}] = first->second;
  return namesakes;
}

std::string describeMismatch(ArrayRef<Port> inputs, InputAxis repeat, InputAxis first) {
  const Port &input = inputs[repeat.first];
  return ("input '" + abbreviate(input.name) + "' has size {} on axis " + Twine(repeat.second) +
          " ('" + abbreviate(std::get<std::string>(input.shape[repeat.second])) +
          "'), but the model expects {}, as on axis " + Twine(first.second) + " of input '" +
          abbreviate(inputs[first.first].name) + "'")
      .str();
}

SmallVector<Value> bindArguments(ImplicitLocOpBuilder &builder, func::FuncOp main,
                                 ArrayRef<Port> inputs) {
  auto shapes = llvm::map_to_vector<0>(main.getArguments(), shapeOf);
  for (auto [repeat, first] : findNamesakes(inputs)) {
    Size &size = shapes[repeat.first][repeat.second], common = shapes[first.first][first.second];
    checkSizes(builder, size, arith::CmpIPredicate::eq, common,
               describeMismatch(inputs, repeat, first));
    size = common;
  }
  SmallVector<Value> bound;
  for (auto [argument, shape] : llvm::zip_equal(main.getArguments(), shapes))
    bound.push_back(reshape(builder, argument, shape));
  return bound;
}

} // namespace stickle::nn
