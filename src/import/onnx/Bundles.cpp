#include "import/onnx/Bundles.h"

#include "import/onnx/values/Lists.h"
#include "import/onnx/values/RuntimeTensors.h"
#include "import/onnx/values/Strings.h"
#include "ir/Checks.h"

namespace stickle::onnx {
namespace {

using Container = Bundle::Container;

/// A dynamic size that has no name of its own goes by its place.
nn::Dimension lengthOf(const std::string &name) { return name + "[0]"; }

Sequence::Kind kindOf(const Bundle &bundle) {
  Sequence::Kind kind{bundle.dtype};
  if (bundle.hasRank)
    kind.sizes = llvm::to_vector(llvm::map_range(bundle.whole.shape, [](const nn::Dimension &size) {
      return std::holds_alternative<int64_t>(size) ? std::get<int64_t>(size) : ShapedType::kDynamic;
    }));
  return kind;
}

/// What the library's description says of the bundle.
DictionaryAttr describe(const Bundle &bundle, ArrayRef<nn::Port> parts) {
  constexpr StringRef kContainerNames[] = {"tensor", "sequence", "map", "labeled_rows"};
  NamedAttrList fields(nn::toAttribute(builder(), bundle.whole));
  fields.set("container", builder().getStringAttr(kContainerNames[int(bundle.container)]));
  fields.set("optional", builder().getBoolAttr(bundle.isOptional));
  auto nameOf = [](const nn::Port &part) { return StringRef(part.name); };
  fields.set("parts", builder().getStrArrayAttr(llvm::map_to_vector(parts, nameOf)));
  if (!bundle.hasRank)
    fields.set("shape", builder().getUnitAttr());
  if (bundle.container == Container::Map || bundle.labels)
    fields.set("key_type", builder().getStringAttr(bundle.keyType.name()));
  if (bundle.labels)
    fields.set("labels", bundle.labels);
  return fields.getDictionary(builder().getContext());
}

Tensor takeTensor(DType dtype, ArrayRef<Tensor> inputs, size_t &next) {
  if (dtype != DType::String)
    return inputs[next++];
  const Tensor &ends = inputs[next];
  Result<> strings(ends.shape(), DType::String);
  STICKLE_RUNTIME(stickleReadStrings).call(builder(), kAnyAlignment, {next, ends.count(), strings});
  next += 2;
  return strings.tensor();
}

Sequence takeSequence(const Sequence::Kind &kind, ArrayRef<Tensor> inputs, size_t &next) {
  Tensor values = takeTensor(kind.dtype, inputs, next);
  std::vector<int64_t> declared(kind.width(), STICKLE_DYNAMIC);
  for (auto [wanted, size] : llvm::zip(declared, kind.sizes.value_or(Integers())))
    wanted = ShapedType::isDynamic(size) ? STICKLE_DYNAMIC : size;
  Result<> table({inputs[next].dim(0), 1 + kind.width()}, DType::Int64);
  STICKLE_RUNTIME(stickleLocateTensors)
      .call(builder(), kAnyAlignment,
            {next++, values.count(), int64_t{!kind.sizes},
             in(constantList(std::move(declared), DType::Int64)), table});
  return {{values, Tensor::scalar(values.count()), table.tensor()}, kind};
}

/// Nothing but its declaration says what an optional that is always empty would hold.
Optional emptyOptional(const ValueInfoProto &info) {
  if (info.type == 0 || !llvm::is_contained(info.containers, "optional"))
    refuse("it has no value");
  Tensor absent = Tensor::scalar(truth(false));
  if (llvm::is_contained(info.containers, "sequence"))
    return {absent, Sequence()};
  return {absent, zeros(Shape(info.shape ? info.shape->size() : 0, 0), DType::fromOnnx(info.type))};
}

} // namespace

Bundle Bundle::declaredAs(const ValueInfoProto &info) {
  Bundle bundle;
  ArrayRef<StringRef> containers = info.containers;
  bundle.isOptional = !containers.empty() && containers.front() == "optional";
  containers = containers.drop_front(bundle.isOptional);
  if (containers.equals({"sequence"}))
    bundle.container = Container::Sequence;
  else if (containers.equals({"map"}) && !bundle.isOptional)
    bundle.container = Container::Map;
  else if (!containers.empty())
    refuse("its type is '{0}', which is not supported",
           llvm::join(ArrayRef(info.containers).take_front(4), " of "));
  bundle.dtype = DType::fromOnnx(info.type);
  if (bundle.container == Container::Map)
    bundle.keyType = DType::fromOnnx(info.keyType);
  bundle.whole = {info.name.str(), bundle.dtype.name().str()};
  return bundle;
}

std::vector<nn::Port> Bundle::parts() const {
  std::vector<nn::Port> ports;
  auto add = [&](const std::string &name, DType type, std::vector<nn::Dimension> shape) {
    bool isText = type == DType::String;
    ports.push_back({name, isText ? "int64" : type.name().str(), std::move(shape)});
    if (isText)
      ports.push_back({name + ".bytes", "uint8", {lengthOf(name + ".bytes")}});
  };
  const std::string &name = whole.name;
  if (container == Container::Sequence) {
    add(name + ".values", dtype, {lengthOf(name + ".values")});
    add(name + ".shapes", DType::Int64, {lengthOf(name + ".shapes"), kindOf(*this).width()});
  } else if (container == Container::Map) {
    add(name + ".keys", keyType, whole.shape);
    add(name + ".values", dtype, whole.shape);
  } else {
    add(name, dtype, whole.shape);
  }
  if (isOptional)
    add(name + ".present", DType::Bool, {});
  if (ports.size() > 1 || labels)
    ports.front().bundle = describe(*this, ports);
  return ports;
}

GraphValue Bundle::assemble(ArrayRef<Tensor> inputs, size_t &first) const {
  if (container == Container::Map) {
    Tensor keys = takeTensor(keyType, inputs, first), values = takeTensor(dtype, inputs, first);
    require(Scalar(keys.count()) == values.count(),
            "input '" + nn::escapeBraces(whole.name) + "' has {} keys, but {} values",
            {keys.count(), values.count()});
    return Map{keys, values.reshape(keys.shape())};
  }
  GraphValue contents = container == Container::Sequence
                            ? GraphValue(takeSequence(kindOf(*this), inputs, first))
                            : takeTensor(dtype, inputs, first);
  return isOptional ? Optional::of(inputs[first++], contents) : contents;
}

Disassembly::Disassembly(const ValueInfoProto &info, GraphValue value) {
  if (isAbsent(value))
    value = emptyOptional(info);
  bool isDeclared = info.type != 0;
  const auto *optional = std::get_if<Optional>(&value);
  bundle.isOptional = isDeclared ? llvm::is_contained(info.containers, "optional") : bool(optional);
  Tensor isPresent = optional ? optional->isPresent : Tensor();
  if (optional && !bundle.isOptional)
    require(isPresent.item(), "output '" + nn::escapeBraces(info.name) + "' has no value");
  if (optional)
    value = optional->contents();

  auto addWhole = [&](const Tensor &tensor) {
    bundle.dtype = tensor.dtype();
    llvm::append_range(sizes, tensor.shape());
    add(tensor);
  };
  if (const auto *sequence = std::get_if<Sequence>(&value)) {
    Sequence::Kind kind = sequence->kind().value_or(
        Sequence::Kind{isDeclared ? DType::fromOnnx(info.type) : DType::Float32});
    bundle.container = Container::Sequence;
    bundle.dtype = kind.dtype;
    bundle.hasRank = kind.sizes.has_value();
    for (int64_t size : kind.sizes.value_or(Integers()))
      sizes.push_back(ShapedType::isDynamic(size) ? std::nullopt : std::optional<Size>(size));
    auto [elements, shapes] = sequence->flatten(kind);
    add(elements);
    add(shapes);
  } else if (const auto *map = std::get_if<Map>(&value)) {
    bundle.container = Container::Map;
    bundle.keyType = map->keys.dtype();
    add(map->keys);
    addWhole(map->values);
  } else if (const auto *rows = std::get_if<LabeledRows>(&value)) {
    bundle.container = Container::LabeledRows;
    bundle.labels = rows->labels;
    bundle.keyType = isa<StringAttr>(rows->labels[0]) ? DType::String : DType::Int64;
    addWhole(rows->values);
  } else {
    addWhole(std::get<Tensor>(value));
  }
  if (bundle.isOptional)
    add(isPresent ? isPresent : Tensor::scalar(truth(true)));
  bundle.whole = {info.name.str(), bundle.dtype.name().str()};
}

void Disassembly::add(const Tensor &tensor) {
  if (!holdsStrings(tensor))
    return parts.push_back(tensor);
  Result<> ends(tensor.shape(), DType::Int64), total({}, DType::Int64);
  STICKLE_RUNTIME(stickleMeasureStrings)
      .call(builder(), kAnyAlignment, {tensor.count(), in(tensor), ends, total});
  Result<char> bytes(countFrom(total.tensor().item()), DType::UInt8);
  STICKLE_RUNTIME(stickleWriteStrings)
      .call(builder(), kAnyAlignment, {tensor.count(), in(tensor), bytes});
  parts.append({ends.tensor(), bytes.tensor()});
}

} // namespace stickle::onnx
