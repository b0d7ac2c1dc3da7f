// Reads onnx.proto's messages in place. The numbers in `case` labels are its field numbers.
#include "import/FileKind.h"
#include "import/Limits.h"
#include "import/Refusal.h"
#include "import/onnx/file/Proto.h"
#include "lib/support/Protobuf.h"

#include "llvm/Support/SaveAndRestore.h"

namespace stickle::onnx {
namespace {

using protobuf::Field;
using protozero::pbf_wire_type;

/// A message of two bytes takes a hundred times that in memory, so their number is bounded.
constexpr int64_t kMaxMessages = 2'000'000;

StringRef domainIn(const Field &field) { return field.bytes() == "ai.onnx" ? "" : field.bytes(); }

class Reader {
public:
  ModelProto model(StringRef message) {
    ModelProto model;
    bool hasGraph = false;
    forEachField(message, [&](unsigned number, const Field &field) {
      hasGraph |= number == 7;
      if (number == 7)
        model.graph = graph(field.bytes());
      else if (number == 8)
        opset(field.bytes(), model.opsets);
      else if (number == 25)
        model.functions.push_back(function(field.bytes()));
    });
    if (!hasGraph)
      refuse("it is not an ONNX model: it holds no graph");
    return model;
  }

  ValueInfoProto soleValueInfo(StringRef message) { return valueInfo(message); }

private:
  void forEachField(StringRef message, function_ref<void(unsigned, const Field &)> visit) {
    if (++messages > kMaxMessages)
      refuse("it has more than {0} nodes, attributes and tensors", kMaxMessages);
    protobuf::forEachField(message, visit);
  }

  /// The bytes of one field, for the messages that have little else.
  std::optional<StringRef> find(StringRef message, unsigned wanted) {
    std::optional<StringRef> found;
    forEachField(message, [&](unsigned number, const Field &field) {
      if (number == wanted)
        found = field.bytes();
    });
    return found;
  }

  void opset(StringRef message, Opsets &opsets) {
    StringRef domain;
    int64_t version = 0;
    forEachField(message, [&](unsigned number, const Field &field) {
      if (number == 1)
        domain = domainIn(field);
      else if (number == 2)
        version = field.integer();
    });
    opsets[domain] = std::max(opsets[domain], version);
  }

  void externalEntry(StringRef message, TensorProto &tensor) {
    StringRef key = find(message, 1).value_or(""), value = find(message, 2).value_or("");
    if (key == "location")
      tensor.location = value;
    else if (key == "offset")
      tensor.offset = value;
    else if (key == "length")
      tensor.length = value;
  }

  /// The usual single run of packed numbers stays in the file. Floats are laid out as raw data is.
  static void addElements(const Field &field, pbf_wire_type encoding, TensorProto &tensor) {
    if (field.isPacked() && tensor.raw.empty() && tensor.varints.empty() && tensor.words.empty())
      (encoding == pbf_wire_type::varint ? tensor.varints : tensor.raw) = field.bytes();
    else
      field.appendTo(tensor.words, encoding);
  }

  TensorProto tensor(StringRef message) {
    TensorProto tensor;
    forEachField(message, [&](unsigned number, const Field &field) {
      // clang-format off
      switch (number) {
      case 1: return field.appendTo(tensor.dims);
      case 2: tensor.type = field.integer(); return;
      case 4: return addElements(field, pbf_wire_type::fixed32, tensor);
      case 5: case 7: case 11: return addElements(field, pbf_wire_type::varint, tensor);
      case 6: return tensor.strings.push_back(field.bytes());
      case 8: tensor.name = field.bytes(); return;
      case 9: tensor.raw = field.bytes(); return;
      case 10: return addElements(field, pbf_wire_type::fixed64, tensor);
      case 13: return externalEntry(field.bytes(), tensor);
      case 14: tensor.isExternal = field.integer() == 1; return;
      default: return;
      }
      // clang-format on
    });
    return tensor;
  }

  TensorProto sparseTensor(StringRef message) {
    TensorProto values = tensor(find(message, 1).value_or(""));
    values.sparseIndices = std::make_shared<TensorProto>(tensor(find(message, 2).value_or("")));
    forEachField(message, [&](unsigned number, const Field &field) {
      if (number == 3)
        field.appendTo(values.denseDims);
    });
    return values;
  }

  AttributeProto attribute(StringRef message) {
    using enum AttributeProto::Kind;
    AttributeProto attribute;
    // The first IR version has no type field. The kinds are in the order of their fields.
    int64_t impliedKind = Undefined;
    forEachField(message, [&](unsigned number, const Field &field) {
      if (number >= 2 && number <= 9)
        impliedKind = number - 1;
      if (number == 1)
        attribute.name = field.bytes();
      else if (number == 2 || number == 7)
        field.forEachWord(pbf_wire_type::fixed32, [&](uint64_t bits) {
          attribute.reals.push_back(std::bit_cast<float>(uint32_t(bits)));
        });
      else if (number == 3 || number == 8)
        field.appendTo(attribute.integers);
      else if (number == 4 || number == 9)
        attribute.texts.push_back(field.bytes());
      else if (number == 5)
        attribute.tensor = std::make_shared<TensorProto>(tensor(field.bytes()));
      else if (number == 6)
        attribute.graph = std::make_shared<GraphProto>(graph(field.bytes()));
      else if (number == 20)
        attribute.kind = field.integer();
      else if (number == 21)
        attribute.reference = field.bytes();
      else if (number == 22)
        attribute.tensor = std::make_shared<TensorProto>(sparseTensor(field.bytes()));
    });
    if (attribute.kind == Undefined)
      attribute.kind = impliedKind;
    if (attribute.kind == Sparse)
      attribute.kind = Tensor;
    return attribute;
  }

  NodeProto node(StringRef message) {
    if (++nodes > kMaxNodes)
      refuse("it has more than {0} nodes", kMaxNodes);
    NodeProto node;
    forEachField(message, [&](unsigned number, const Field &field) {
      // clang-format off
      switch (number) {
      case 1: return node.inputs.push_back(field.bytes());
      case 2: return node.outputs.push_back(field.bytes());
      case 3: node.name = field.bytes(); return;
      case 4: node.op = field.bytes(); return;
      case 5: return node.attributes.push_back(attribute(field.bytes()));
      case 7: node.domain = domainIn(field); return;
      case 8: node.overload = field.bytes(); return;
      default: return;
      }
      // clang-format on
    });
    return node;
  }

  std::vector<ValueInfoProto::Dimension> shape(StringRef message) {
    std::vector<ValueInfoProto::Dimension> shape;
    forEachField(message, [&](unsigned, const Field &entry) {
      ValueInfoProto::Dimension &dimension = shape.emplace_back();
      forEachField(entry.bytes(), [&](unsigned number, const Field &field) {
        if (number == 1)
          dimension.size = field.integer();
        else if (number == 2)
          dimension.name = field.bytes();
      });
    });
    return shape;
  }

  /// Reads one level of a TypeProto, and gives the type of the elements if it is a container.
  std::optional<StringRef> type(StringRef message, ValueInfoProto &info) {
    static const std::map<unsigned, StringRef> kContainers{
        {4, "sequence"}, {5, "map"}, {7, "opaque value"}, {8, "sparse tensor"}, {9, "optional"}};
    std::optional<StringRef> inner;
    forEachField(message, [&](unsigned kind, const Field &body) {
      if (kContainers.contains(kind))
        info.containers.push_back(kContainers.at(kind));
      if (!llvm::is_contained({1U, 4U, 5U, 9U}, kind))
        return;
      forEachField(body.bytes(), [&](unsigned number, const Field &field) {
        if (kind == 1 && number == 1)
          info.type = field.integer();
        else if (kind == 1 && number == 2)
          info.shape = shape(field.bytes());
        else if (kind == 5 && number == 1)
          info.keyType = field.integer();
        else if (number == (kind == 5 ? 2 : 1))
          inner = field.bytes();
      });
    });
    return inner;
  }

  ValueInfoProto valueInfo(StringRef message) {
    ValueInfoProto info{.name = find(message, 1).value_or("")};
    for (std::optional<StringRef> level = find(message, 2); level;)
      level = type(*level, info);
    return info;
  }

  GraphProto graph(StringRef message) {
    llvm::SaveAndRestore nested(depth, depth + 1);
    if (depth > kMaxNesting)
      refuse("its subgraphs nest more than {0} deep", kMaxNesting);
    GraphProto graph;
    forEachField(message, [&](unsigned number, const Field &field) {
      // clang-format off
      switch (number) {
      case 1: return graph.nodes.push_back(node(field.bytes()));
      case 5: return graph.initializers.push_back(tensor(field.bytes()));
      case 11: return graph.inputs.push_back(valueInfo(field.bytes()));
      case 12: return graph.outputs.push_back(valueInfo(field.bytes()));
      case 13: return graph.valueInfos.push_back(field.bytes());
      case 15: return graph.initializers.push_back(sparseTensor(field.bytes()));
      default: return;
      }
      // clang-format on
    });
    return graph;
  }

  FunctionProto function(StringRef message) {
    FunctionProto function;
    forEachField(message, [&](unsigned number, const Field &field) {
      // clang-format off
      switch (number) {
      case 1: function.name = field.bytes(); return;
      case 4: return function.body.inputs.push_back({.name = field.bytes()});
      case 5: return function.body.outputs.push_back({.name = field.bytes()});
      case 7: return function.body.nodes.push_back(node(field.bytes()));
      case 9: return opset(field.bytes(), function.opsets);
      case 10: function.domain = domainIn(field); return;
      case 11: return function.defaults.push_back(attribute(field.bytes()));
      case 13: function.overload = field.bytes(); return;
      default: return;
      }
      // clang-format on
    });
    return function;
  }

  int64_t messages = 0, nodes = 0;
  unsigned depth = 0;
};

} // namespace

ValueInfoProto readValueInfo(StringRef message) try {
  return Reader().soleValueInfo(message);
} catch (const protozero::exception &) {
  return {};
}

ModelProto readModel(StringRef file) {
  std::string problem;
  try {
    return Reader().model(file);
  } catch (const Refusal &refusal) {
    problem = refusal.what();
  } catch (const protozero::end_of_buffer_exception &) {
    problem = "it is cut short, or is not an ONNX model";
  } catch (const protozero::exception &) {
    problem = "it is damaged, or is not an ONNX model";
  }
  if (file.empty())
    refuse("it is empty");
  if (StringRef kind = guessFileKind(file); !kind.empty())
    refuse("it is not an ONNX model but {0}", kind);
  if (file.starts_with("module") || file.starts_with("func.func"))
    refuse("it is not an ONNX model but MLIR text, whose name must end in .mlir");
  throw Refusal(problem);
}

} // namespace stickle::onnx
