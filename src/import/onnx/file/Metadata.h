// What an ONNX file says about its model, which has no bearing on what the model computes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

namespace stickle::onnx {

/// The texts are views into the file.
struct Metadata {
  std::string_view producerName, domain, description, graphName, graphDescription;
  std::optional<int64_t> version;
  /// `metadata_props`. The last of a repeated key counts, as in ONNX Runtime.
  std::map<std::string_view, std::string_view> properties;
};

/// Gives nothing if these fields are damaged, since the model means the same without them.
std::optional<Metadata> readMetadata(std::string_view file);

} // namespace stickle::onnx
