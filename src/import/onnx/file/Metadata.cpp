// The numbers are those of ModelProto, GraphProto and StringStringEntryProto.
#include "import/onnx/file/Metadata.h"

#include "lib/support/Protobuf.h"

namespace stickle::onnx {
namespace {

std::string_view readText(std::string_view message, unsigned wanted) {
  std::string_view text;
  protobuf::forEachField(message, [&](unsigned number, const protobuf::Field &field) {
    if (number == wanted)
      text = field.bytes();
  });
  return text;
}

} // namespace

std::optional<Metadata> readMetadata(std::string_view file) try {
  std::string_view graph = readText(file, 7);
  Metadata metadata{.producerName = readText(file, 2),
                    .domain = readText(file, 4),
                    .description = readText(file, 6),
                    .graphName = readText(graph, 2),
                    .graphDescription = readText(graph, 10)};
  protobuf::forEachField(file, [&](unsigned number, const protobuf::Field &field) {
    if (number == 5)
      metadata.version = field.integer();
    else if (number == 14)
      metadata.properties[readText(field.bytes(), 1)] = readText(field.bytes(), 2);
  });
  return metadata;
} catch (const protozero::exception &) {
  return std::nullopt;
}

} // namespace stickle::onnx
