// Reads the SequenceProto, MapProto and OptionalProto of ONNX's test data, as the parts of a port.
#include "lib/support/Failure.h"
#include "lib/support/Protobuf.h"
#include "lib/tensorio/TestData.h"

#include <algorithm>
#include <map>

namespace stickle::tensorio {
namespace {

using Messages = std::vector<std::string_view>;

/// A SequenceProto and an OptionalProto hold their contents in these fields.
enum ContentsField : unsigned { Tensors = 3, Sequences = 5, Maps = 6 };
enum MapField : unsigned { IntegerKeys = 3, StringKeys = 4, Values = 5 };

Messages findAll(std::string_view message, unsigned wanted) {
  Messages found;
  protobuf::forEachField(message, [&](unsigned number, const protobuf::Field &field) {
    if (number == wanted)
      found.push_back(field.bytes());
  });
  return found;
}

Tensor startList(const stickle_tensor_info &part) {
  return {part.name, findElementType(part.type), {0}};
}

void appendElements(Tensor &list, const Tensor &more) {
  if (more.type != list.type)
    throw Failure("it holds ", more.type->name, ", but the model has ", list.type->name);
  if (more.holdsStrings())
    for (int64_t index = 0; index < more.size(); ++index)
      list.appendString(more.stringAt(index));
  else
    list.data.insert(list.data.end(), more.data.begin(), more.data.end());
  list.shape = {list.size()};
}

std::vector<Tensor> parseSequence(std::string_view message, Declared parts) {
  Tensor values = startList(parts[0]), shapes = startList(parts[1]);
  int64_t width = parts[1].shape[1];
  Messages elements = findAll(message, Tensors);
  for (std::string_view element : elements) {
    Tensor tensor = parseTensorProto(element);
    if (std::ssize(tensor.shape) > width)
      throw Failure("it holds a ", tensor.describeType(), ", but the model has rank ", width);
    appendElements(values, tensor);
    tensor.shape.resize(width, -1);
    for (int64_t size : tensor.shape)
      shapes.appendInteger(size);
  }
  shapes.shape = {std::ssize(elements), width};
  return {values, shapes};
}

struct Map {
  Map(std::string_view message, const stickle_tensor_info &valuesPart)
      : values(startList(valuesPart)) {
    protobuf::forEachField(message, [&](unsigned number, const protobuf::Field &field) {
      if (number == IntegerKeys)
        field.appendTo(integerKeys);
      else if (number == StringKeys)
        stringKeys.push_back(field.bytes());
      else if (number == Values)
        for (std::string_view value : findAll(field.bytes(), Tensors))
          appendElements(values, parseTensorProto(value));
    });
  }

  std::vector<int64_t> integerKeys;
  Messages stringKeys;
  Tensor values;
};

std::vector<Tensor> parseMap(std::string_view message, Declared parts) {
  Map map(message, parts[1]);
  Tensor keys{parts[0].name,
              parts[0].type == kStringType.code ? &kStringType : findElementType(STICKLE_INT64)};
  if (keys.holdsStrings())
    std::ranges::for_each(map.stringKeys, [&](std::string_view key) { keys.appendString(key); });
  else
    std::ranges::for_each(map.integerKeys, [&](int64_t key) { keys.appendInteger(key); });
  keys.shape = {keys.size()};
  return {keys, map.values};
}

Tensor parseLabeledRows(std::string_view message, const Port &port) {
  Tensor matrix = startList(port.parts[0]);
  Messages rows = findAll(message, Maps);
  for (std::string_view row : rows) {
    Map map(row, port.parts[0]);
    std::map<std::string, int64_t> places;
    for (std::string_view key : map.stringKeys)
      places.emplace(key, places.size());
    for (int64_t key : map.integerKeys)
      places.emplace(std::to_string(key), places.size());
    for (const std::string &label : port.labels) {
      if (!places.contains(label) || places[label] >= map.values.size())
        throw Failure("one of its maps has no value for the label '", label, "'");
      std::copy_n(&map.values.data[places[label] * matrix.type->bytes], matrix.type->bytes,
                  std::back_inserter(matrix.data));
    }
  }
  matrix.shape = {std::ssize(rows), std::ssize(port.labels)};
  return matrix;
}

std::vector<Tensor> parseContents(std::string_view message, const Port &port) {
  if (port.container == Port::Container::Sequence)
    return parseSequence(message, port.parts);
  if (port.container == Port::Container::Map)
    return parseMap(message, port.parts);
  Tensor tensor = port.container == Port::Container::Tensor ? parseTensorProto(message)
                                                            : parseLabeledRows(message, port);
  tensor.name = port.name;
  return {tensor};
}

} // namespace

std::vector<Tensor> parsePortProto(std::string_view file, const Port &port) try {
  if (!port.isOptional)
    return parseContents(file, port);
  Messages held = findAll(file, port.container == Port::Container::Tensor ? Tensors : Sequences);
  if (held.empty())
    return port.makeAbsent();
  std::vector<Tensor> parts = parseContents(held.back(), port);
  parts.push_back(port.makePresence(true));
  return parts;
} catch (const protozero::exception &) {
  throw Failure("it is truncated, or not of the type that the model has for '", port.name, "'");
}

} // namespace stickle::tensorio
