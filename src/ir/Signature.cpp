#include "ir/Signature.h"

#include "ir/Tensors.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

namespace stickle::nn {
namespace {

Attribute toAttribute(OpBuilder &builder, const Port &port) {
  SmallVector<Attribute> shape;
  for (const Dimension &dimension : port.shape) {
    if (const auto *name = std::get_if<std::string>(&dimension))
      shape.push_back(builder.getStringAttr(*name));
    else
      shape.push_back(builder.getI64IntegerAttr(std::get<int64_t>(dimension)));
  }
  return builder.getDictionaryAttr({{"name", builder.getStringAttr(port.name)},
                                    {"type", builder.getStringAttr(port.type)},
                                    {"shape", builder.getArrayAttr(shape)}});
}

Port toPort(DictionaryAttr attribute) {
  Port port{attribute.getAs<StringAttr>("name").str(), attribute.getAs<StringAttr>("type").str()};
  for (Attribute dimension : attribute.getAs<ArrayAttr>("shape")) {
    if (auto name = dyn_cast<StringAttr>(dimension))
      port.shape.emplace_back(name.str());
    else
      port.shape.emplace_back(cast<IntegerAttr>(dimension).getInt());
  }
  return port;
}

/// Adds to `dims` the named dimensions that one `--shape` fixes.
LogicalResult nameFixedDimensions(Location loc, const Port &input, ArrayRef<int64_t> shape,
                                  std::map<std::string, int64_t> &dims) {
  if (shape.size() != input.shape.size())
    return emitError(loc) << "input '" << input.name << "' has " << input.shape.size()
                          << " dimensions, but the shape given for it has " << shape.size();
  for (auto [axis, size, dimension] : llvm::enumerate(shape, input.shape)) {
    if (size < 0)
      continue;
    const auto *name = std::get_if<std::string>(&dimension);
    int64_t fixed = name ? dims.emplace(*name, size).first->second : std::get<int64_t>(dimension);
    if (fixed != size)
      return emitError(loc) << "dimension " << axis << " of input '" << input.name << "' is "
                            << fixed << ", so it cannot be set to " << size;
  }
  return success();
}

} // namespace

LogicalResult applyOverrides(Location loc, std::vector<Port> &inputs,
                             const ShapeOverrides &overrides) {
  std::map<std::string, int64_t> dims = overrides.dims;
  for (const auto &[name, shape] : overrides.shapes) {
    auto input = std::ranges::find(inputs, name, &Port::name);
    if (input == inputs.end())
      return emitError(loc) << "the model has no input '" << name << "'; its inputs are: "
                            << llvm::join(llvm::map_range(inputs, std::mem_fn(&Port::name)), ", ");
    if (failed(nameFixedDimensions(loc, *input, shape, dims)))
      return failure();
  }

  std::set<std::string> names;
  for (Port &input : inputs) {
    for (Dimension &dimension : input.shape) {
      if (const auto *name = std::get_if<std::string>(&dimension)) {
        names.insert(*name);
        if (auto fixed = dims.find(*name); fixed != dims.end())
          dimension = fixed->second;
      }
    }
  }
  for (const auto &[name, size] : dims) {
    if (!names.contains(name))
      return emitError(loc) << "the model has no dynamic dimension '" << name
                            << "'; it has: " << (names.empty() ? "none" : llvm::join(names, ", "));
    if (size < 0)
      return emitError(loc) << "dimension '" << name << "' cannot be " << size;
  }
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
    signature.inputs.push_back(toPort(main.getArgAttrOfType<DictionaryAttr>(position, kPortAttr)));
  for (unsigned position : llvm::seq(main.getNumResults()))
    signature.outputs.push_back(
        toPort(main.getResultAttrOfType<DictionaryAttr>(position, kPortAttr)));
  return signature;
}

SmallVector<Value> bindArguments(ImplicitLocOpBuilder &builder, func::FuncOp main,
                                 ArrayRef<Port> inputs) {
  std::map<std::string, Size> named;
  SmallVector<Value> bound;
  for (auto [argument, port] : llvm::zip_equal(main.getArguments(), inputs)) {
    Shape shape = shapeOf(argument);
    for (auto [size, dimension] : llvm::zip_equal(shape, port.shape))
      if (const auto *name = std::get_if<std::string>(&dimension))
        size = named.emplace(*name, size).first->second;
    bound.push_back(reshape(builder, argument, shape));
  }
  return bound;
}

} // namespace stickle::nn
