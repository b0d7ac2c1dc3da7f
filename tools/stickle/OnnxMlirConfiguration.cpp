#include "OnnxMlirConfiguration.h"

#include "OnnxMlirFlags.h"
#include "Terminal.h"

namespace stickle::cli {
namespace {

using nlohmann::json;
using Rule = Configuration::Rule;

/// A key that starts with an underscore is a comment.
void requireKeysAmong(const json &object, std::initializer_list<std::string_view> known) {
  if (!object.is_object())
    throw Failure("expected an object in braces, but found a JSON ", object.type_name());
  for (const auto &[key, value] : object.items())
    if (!key.starts_with('_') && !std::ranges::count(known, key))
      throw Failure("Stickle cannot honour \"", key, '"');
}

const json &readList(const json &document, const char *key) {
  static const json kEmpty = json::array();
  if (document.contains(key) && !document[key].is_array())
    throw Failure('"', key, "\" must be a list in brackets");
  return document.contains(key) ? document[key] : kEmpty;
}

std::string readText(const json &object, const char *key, const char *absent) {
  if (object.contains(key) && !object[key].is_string())
    throw Failure('"', key, "\" must be text in quotes");
  return object.value(key, absent);
}

std::regex readPattern(const json &match, const char *key) {
  std::string pattern = readText(match, key, ".*");
  // Reading a pattern takes stack for each letter.
  constexpr size_t kMaxPatternLength = 4096;
  if (pattern.size() > kMaxPatternLength)
    throw Failure("a pattern for \"", key, "\" is longer than ", kMaxPatternLength, " bytes");
  try {
    return std::regex(pattern, kPatternSyntax);
  } catch (const std::regex_error &) {
    throw Failure('"', pattern, "\" is no regular expression; \".*\" matches any text");
  }
}

Rule readRule(const json &match, const json &action) {
  Rule rule{readPattern(match, "node_type"), readPattern(match, "onnx_node_name"),
            readText(action, "device", "")};
  if (!rule.device.empty() && rule.device != "cpu" && rule.device != "nnpa")
    throw Failure("a rule has the device \"", rule.device, R"(", not "cpu" or "nnpa")");
  if (action.contains("quantize"))
    rule.quantize = action["quantize"].get<bool>();
  return rule;
}

std::string typeOf(const json &node) { return "onnx." + node["op"].get<std::string>(); }

bool matches(const Rule &rule, const json &node) {
  return std::regex_match(typeOf(node), rule.type) &&
         std::regex_match(node["name"].get<std::string>(), rule.name);
}

json formatMatch(const json &node) {
  static const std::regex kSpecial(R"([\^$\\.*+?()[\]{}|])");
  return {
      {"node_type", typeOf(node)},
      {"onnx_node_name", std::regex_replace(node["name"].get<std::string>(), kSpecial, R"(\$&)")}};
}

} // namespace

Configuration parseConfiguration(const std::string &file) try {
  if (file.starts_with("\xff\xfe") || file.starts_with("\xfe\xff"))
    throw Failure("it is UTF-16 text; save it as UTF-8");
  json document = json::parse(file);
  requireKeysAmong(document, {"compile_options", "nnpa_ops_config", "device_placement"});
  Configuration configuration{.flags = readList(document, "compile_options")};
  for (const json &entry : readList(document, "nnpa_ops_config")) {
    requireKeysAmong(entry, {"pattern"});
    const json &match = entry.at("pattern").at("match"), &action = entry["pattern"].at("rewrite");
    requireKeysAmong(match, {"node_type", "onnx_node_name"});
    requireKeysAmong(action, {"device", "quantize"});
    configuration.rules.push_back(readRule(match, action));
  }
  for (const json &entry : readList(document, "device_placement")) {
    requireKeysAmong(entry, {"node_type", "onnx_node_name", "device"});
    configuration.rules.push_back(readRule(entry, entry));
  }
  return configuration;
} catch (const json::exception &error) {
  // The message starts with the library's own code for it, in brackets.
  std::string message = error.what();
  throw Failure(message.substr(message.find("] ") + 2));
}

std::string translateRules(const std::vector<Rule> &rules, const json &nodes,
                           const CompileOptions &options) {
  json translated = json::array();
  std::vector<bool> used(rules.size());
  for (const json &node : nodes) {
    auto rule = std::ranges::find_if(rules, [&](const Rule &rule) { return matches(rule, node); });
    if (rule == rules.end())
      continue;
    used[rule - rules.begin()] = true;
    if (rule->device != "cpu" && rule->quantize == !options.nnpaQuantize)
      throw Failure("Stickle cannot honour \"quantize\" for the node ", node["name"],
                    ": --nnpa-quant-dynamic decides for all that are offloaded, and only "
                    "\"device\": \"cpu\" exempts one");
    if (!rule->device.empty())
      translated.push_back({{"id", node["id"]}, {"device", rule->device}});
  }
  for (size_t index = 0; index < rules.size(); ++index)
    if (!used[index])
      printWarning(concat("placement rule ", index + 1, " decides no node"));
  return json{{"mode", options.placement}, {"rules", translated}}.dump();
}

std::string formatDevicePlacement(const json &nodes) {
  json rules = json::array();
  for (const json &node : nodes)
    rules.emplace_back(formatMatch(node))["device"] = node["device"];
  return json{{"device_placement", rules}}.dump(2) + '\n';
}

std::string formatConfiguration(const json &nodes, const std::vector<std::string> &flags) {
  json document{{"nnpa_ops_config", json::array()}};
  if (!flags.empty())
    document["compile_options"] = flags;
  for (const json &node : nodes) {
    json pattern{{"match", formatMatch(node)}, {"rewrite", {{"device", node["device"]}}}};
    document["nnpa_ops_config"].push_back({{"pattern", pattern}});
  }
  return document.dump(2) + '\n';
}

} // namespace stickle::cli
