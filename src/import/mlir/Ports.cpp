// The signature of an MLIR model. A port is `input_N` or `output_N`, and a dynamic size is
// `input_N_dimM`, unless attributes of the function name them.
#include "import/mlir/Steps.h"

#include "dialect/nn/Ops.h"
#include "ir/Views.h"
#include "runtime/ElementTypes.h"

#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/ADT/StringSet.h"

namespace stickle::mlir_input {
namespace {

using nn::Port;

/// NumPy's name, or something that findElementType does not know.
std::string numpyName(Type element) {
  if (auto quantized = dyn_cast<quant::QuantizedType>(element))
    return (quantized.isSigned() ? "" : "u") + numpyName(simplifiedType(element));
  if (isa<tosa::mxint8Type>(element))
    return "int8";
  if (element.isInteger(1))
    return "bool";
  // TOSA's 48-bit accumulators travel in 64 bits.
  if (element.isIndex() || element.isSignlessInteger(48))
    return "int64";
  if (auto integer = dyn_cast<IntegerType>(element))
    return llvm::formatv("{0}int{1}", integer.isUnsigned() ? "u" : "", integer.getWidth());
  if (element.isBF16())
    return "bfloat16";
  if (!isa<FloatType>(element))
    return {};
  std::string spelled = llvm::formatv("{0}", element);
  auto [bits, format] = StringRef(spelled).drop_front().split('E');
  return "float" + bits.str() + (format.empty() ? "" : "_e" + format.lower());
}

/// The name that a converter left in a port's attributes.
std::optional<std::string> givenName(DictionaryAttr attributes) {
  for (StringRef key :
       {"onnx.name", "tf_saved_model.index_path", "tosa.tensor_name", "ml_program.identifier"}) {
    Attribute name = attributes.get(key);
    if (auto path = dyn_cast_or_null<ArrayAttr>(name); path && path.size() == 1)
      name = path[0];
    if (auto text = dyn_cast_or_null<StringAttr>(name); text && !text.empty())
      return text.str();
  }
  return std::nullopt;
}

/// Takes what a `nn.port` attribute says, of which each entry is optional.
void readDeclaration(Location loc, DictionaryAttr declared, Port &port) {
  if (auto name = declared.getAs<StringAttr>("name"))
    port.name = name.str();
  if (auto type = declared.getAs<StringAttr>("type")) {
    if (type != port.type && !(type == "u" + port.type))
      refuse(loc, "'{0}' is declared as {1}, but holds {2}", port.name, type.str(), port.type);
    port.type = type.str();
  }
  auto shape = declared.getAs<ArrayAttr>("shape");
  if (!shape)
    return;
  if (shape.size() != port.shape.size())
    refuse(loc, "'{0}' is declared with {1} dimensions, but has {2}", port.name, shape.size(),
           port.shape.size());
  for (auto [given, dimension] : llvm::zip_equal(shape, port.shape))
    if (auto name = dyn_cast<StringAttr>(given); name && std::get_if<std::string>(&dimension))
      dimension = name.str();
}

std::string dimensionName(const Port &port, size_t axis) {
  return llvm::formatv("{0}_dim{1}", port.name, axis);
}

Port readPort(Location loc, Type type, DictionaryAttr attributes, const std::string &name) {
  Port port{givenName(attributes).value_or(name), numpyName(getElementTypeOrSelf(type))};
  auto memref = dyn_cast<MemRefType>(type);
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!findElementType(port.type) || (memref && !memref.isStrided()) ||
      (tensor && tensor.getEncoding()))
    refuse(loc, "'{0}' has type {1}, which a caller cannot pass or receive", port.name, type);
  for (auto [axis, size] : llvm::enumerate(sizesOf(type))) {
    if (ShapedType::isDynamic(size))
      port.shape.emplace_back(dimensionName(port, axis));
    else
      port.shape.emplace_back(size);
  }
  if (auto declared = attributes.getAs<DictionaryAttr>(nn::kPortAttr))
    readDeclaration(loc, declared, port);
  return port;
}

std::vector<Port> readSide(Location loc, StringRef side, TypeRange types, ArrayAttr attributes) {
  std::vector<Port> ports;
  llvm::StringSet<> names;
  for (auto [position, type] : llvm::enumerate(types)) {
    auto own = attributes && position < attributes.size()
                   ? cast<DictionaryAttr>(attributes[position])
                   : DictionaryAttr::get(loc.getContext());
    ports.push_back(readPort(loc, type, own, llvm::formatv("{0}_{1}", side, position)));
    if (!names.insert(ports.back().name).second)
      refuse(loc, "two {0}s are named '{1}'", side, ports.back().name);
  }
  return ports;
}

/// Makes an argument a tensor, and gives its users the type that they had.
void receiveAsTensor(ImplicitLocOpBuilder &builder, BlockArgument argument) {
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(argument.getUses()));
  Type written = argument.getType(), element = getElementTypeOrSelf(written);
  Type passed = element.isInteger(48) ? builder.getI64Type() : element;
  argument.setType(RankedTensorType::get(sizesOf(written), passed));
  Value value = fromTensor(builder, nn::converted(builder, argument, element), written);
  for (OpOperand *use : uses)
    use->set(value);
}

void updateType(func::FuncOp main) {
  main.setFunctionType(FunctionType::get(main.getContext(), main.front().getArgumentTypes(),
                                         main.front().back().getOperandTypes()));
}

} // namespace

nn::Signature openPorts(func::FuncOp main) {
  Location loc = main.getLoc();
  Operation *terminator = main.front().getTerminator();
  for (BlockArgument argument : main.getArguments()) {
    if (isa<UnrankedTensorType, UnrankedMemRefType>(argument.getType()))
      refuse(loc, "input {0} has type {1}, but needs a rank", argument.getArgNumber(),
             argument.getType());
    if (isa<MemRefType>(argument.getType()) && isWritten(argument) &&
        !llvm::is_contained(terminator->getOperands(), argument))
      terminator->insertOperands(terminator->getNumOperands(), argument);
  }
  if (terminator->getNumOperands() == 0)
    refuse(loc, "the entry function returns nothing, and writes to none of its arguments");
  nn::Signature signature{
      readSide(loc, "input", main.getArgumentTypes(), main.getArgAttrsAttr()),
      readSide(loc, "output", terminator->getOperandTypes(), main.getResAttrsAttr())};
  main.removeArgAttrsAttr();
  main.removeResAttrsAttr();

  auto builder = ImplicitLocOpBuilder::atBlockBegin(loc, &main.front());
  for (BlockArgument argument : main.getArguments())
    receiveAsTensor(builder, argument);
  builder.setInsertionPoint(terminator);
  for (OpOperand &result : terminator->getOpOperands())
    result.set(asTensor(builder, result.get()));
  updateType(main);
  return signature;
}

void bindInputs(func::FuncOp main, ArrayRef<Port> inputs) {
  SmallVector<Type> written(main.front().getArgumentTypes());
  SmallVector<SmallVector<OpOperand *>> uses;
  for (auto [argument, port] : llvm::zip_equal(main.getArguments(), inputs)) {
    uses.emplace_back(llvm::make_pointer_range(argument.getUses()));
    auto sizeOrDynamic = [](const nn::Dimension &dimension) {
      const auto *size = std::get_if<int64_t>(&dimension);
      return size ? *size : ShapedType::kDynamic;
    };
    argument.setType(RankedTensorType::get(llvm::map_to_vector(port.shape, sizeOrDynamic),
                                           getElementTypeOrSelf(argument)));
  }
  auto builder = ImplicitLocOpBuilder::atBlockBegin(main.getLoc(), &main.front());
  for (auto [bound, type, earlierUses] :
       llvm::zip_equal(nn::bindArguments(builder, main, inputs), written, uses)) {
    Value asWritten = castTo(builder, bound, type);
    for (OpOperand *use : earlierUses)
      use->set(asWritten);
  }
  updateType(main);
}

void mergeEqualDimensions(func::FuncOp main, std::vector<Port> &inputs) {
  // In the inputs' order, so that the first name is the one that stays.
  SmallVector<std::pair<nn::Size, nn::Dimension *>> dimensions;
  for (auto [argument, port] : llvm::zip_equal(main.getArguments(), inputs))
    for (auto [axis, dimension] : llvm::enumerate(port.shape))
      if (std::holds_alternative<std::string>(dimension))
        dimensions.emplace_back(nn::sizeOf(argument, axis), &dimension);
  auto find = [&](Value size) {
    return std::ranges::find(dimensions, nn::Size::of(size),
                             [](auto &entry) { return entry.first; });
  };
  for (nn::CheckOp check : main.getOps<nn::CheckOp>()) {
    auto equal = check.getCondition().getDefiningOp<arith::CmpIOp>();
    if (!equal || equal.getPredicate() != arith::CmpIPredicate::eq ||
        !equal.getLhs().getType().isIndex())
      continue;
    auto [first, second] = std::minmax({find(equal.getLhs()), find(equal.getRhs())});
    if (second == dimensions.end())
      continue;
    nn::Dimension kept = *first->second, dropped = *second->second;
    for (Port &input : inputs)
      std::ranges::replace(input.shape, dropped, kept);
  }
  bindInputs(main, inputs);
}

void describeOutputs(func::FuncOp main, nn::Signature &signature) {
  SmallVector<std::pair<nn::Size, nn::Dimension>> named;
  for (auto [argument, port] : llvm::zip_equal(main.getArguments(), signature.inputs))
    for (auto [axis, dimension] : llvm::enumerate(port.shape))
      named.emplace_back(nn::sizeOf(argument, axis), dimension);
  Operation *terminator = main.front().getTerminator();
  ImplicitLocOpBuilder builder(terminator->getLoc(), terminator);
  for (auto [result, port] : llvm::zip_equal(terminator->getOpOperands(), signature.outputs)) {
    nn::Shape shape = nn::shapeOf(result.get());
    // An output that was declared without a rank has one by now.
    for (size_t axis : llvm::seq(port.shape.size(), shape.size()))
      port.shape.emplace_back(dimensionName(port, axis));
    for (auto [size, dimension] : llvm::zip_equal(shape, port.shape)) {
      auto *same = std::ranges::find(named, size, [](auto &entry) { return entry.first; });
      if (size.constant())
        dimension = *size.constant();
      else if (same != named.end())
        dimension = same->second;
    }
    result.set(withKnownSizes(builder, result.get()));
    if (getElementTypeOrSelf(result.get()).isInteger(48))
      result.set(nn::converted(builder, result.get(), builder.getI64Type()));
  }
  updateType(main);
}

} // namespace stickle::mlir_input
