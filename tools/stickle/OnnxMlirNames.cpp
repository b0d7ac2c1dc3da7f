#include "OnnxMlirNames.h"

#include "OnnxMlirFlags.h"
#include "lib/support/InputFile.h"
#include "lib/support/Protobuf.h"

namespace stickle::cli {
namespace {

/// Numbers of fields in onnx.proto.
constexpr unsigned kModelGraph = 7, kGraphNode = 1, kNodeName = 3, kNodeAttribute = 5,
                   kAttributeGraph = 6;

std::vector<std::string_view> fieldsOf(std::string_view message, unsigned wanted) {
  std::vector<std::string_view> fields;
  protobuf::forEachField(message, [&](unsigned number, const protobuf::Field &field) {
    if (number == wanted)
      fields.push_back(field.bytes());
  });
  return fields;
}

/// `name` without its last number or wildcard; empty if it has neither.
std::string_view dropCounter(std::string_view name) {
  if (name.ends_with("_.*") || name.ends_with("-.*"))
    return name.substr(0, name.size() - 3);
  if (name.ends_with(".*"))
    return name.substr(0, name.size() - 2);
  size_t last = name.find_last_not_of("0123456789");
  bool isNumbered = last != std::string_view::npos && last + 1 < name.size() && name[last] == '_';
  return isNumbered ? name.substr(0, last) : std::string_view();
}

} // namespace

NodeNames readNodeNames(const std::string &path) try {
  std::string file = readFile(path);
  NodeNames names;
  for (std::vector<std::string_view> graphs = fieldsOf(file, kModelGraph); !graphs.empty();) {
    std::string_view graph = graphs.back();
    graphs.pop_back();
    for (std::string_view node : fieldsOf(graph, kGraphNode)) {
      for (std::string_view name : fieldsOf(node, kNodeName))
        names.emplace(name);
      for (std::string_view attribute : fieldsOf(node, kNodeAttribute))
        std::ranges::copy(fieldsOf(attribute, kAttributeGraph), std::back_inserter(graphs));
    }
  }
  return names;
} catch (const protozero::exception &) {
  return {};
}

std::vector<std::string> findOriginalNames(std::string_view name, const NodeNames &known) {
  std::string_view rest = dropCounter(name);
  std::vector<std::string> originals;
  while (!rest.empty()) {
    // A node's own name may hold dashes, so the longest that is known wins. Others are weights.
    size_t end = rest.size();
    while (!known.contains(rest.substr(0, end)) && rest.substr(0, end).find('-') != rest.npos)
      end = rest.rfind('-', end - 1);
    if (end > 0 && known.contains(rest.substr(0, end)))
      originals.emplace_back(rest.substr(0, end));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  // One name and a wildcard are an ordinary pattern.
  return name.ends_with('*') && originals.size() < 2 ? std::vector<std::string>() : originals;
}

std::string findNumberedSibling(std::string_view name, const NodeNames &known) {
  std::string stem(dropCounter(name));
  // The colon follows the digits in ASCII.
  auto last = known.lower_bound(stem + "_:");
  auto sibling = std::find_if(known.lower_bound(stem + "_0"), last,
                              [&](const std::string &other) { return dropCounter(other) == stem; });
  return sibling == last ? "" : *sibling;
}

std::string toOnnxType(const std::string &type) {
  static const std::regex kEnding(R"((SingleOut|InferenceMode|V\d\d?)\b)", kPatternSyntax);
  return std::regex_replace(type, kEnding, "");
}

} // namespace stickle::cli
