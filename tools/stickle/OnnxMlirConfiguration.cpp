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

std::regex compilePattern(const std::string &pattern, const char *key) {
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
  std::string type = readText(match, "node_type", ".*"),
              name = readText(match, "onnx_node_name", ".*");
  // A saved file describes each node's tensors, which adds nothing to its name.
  bool isPattern = name.find_first_of("*+?|[") != std::string::npos;
  for (const char *key : {"inputs", "outputs"})
    if (match.contains(key) && isPattern)
      throw Failure("Stickle cannot honour \"", key, "\" except beside the name of one node");
  Rule rule{compilePattern(toOnnxType(type), "node_type"), compilePattern(name, "onnx_node_name"),
            name, readText(action, "device", "")};
  if (!rule.device.empty() && rule.device != "cpu" && rule.device != "nnpa")
    throw Failure("a rule has the device \"", rule.device, R"(", not "cpu" or "nnpa")");
  if (action.contains("quantize"))
    rule.quantize = action["quantize"].get<bool>();
  return rule;
}

std::string typeOf(const json &node) { return "onnx." + node["op"].get<std::string>(); }

/// `pattern` without anchors, and without the backslashes that protect its punctuation.
std::string toPlainName(const std::string &pattern) {
  static const std::regex kSyntax(R"(^\^|\$$|\\(\W))");
  return std::regex_replace(pattern, kSyntax, "$1");
}

/// Finds the nodes that rules are about.
class RuleMatcher {
public:
  RuleMatcher(const json &nodes, const NodeNames &allNames) : nodes(nodes), allNames(allNames) {
    for (size_t node = 0; node < nodes.size(); ++node) {
      byName[nodes[node]["name"]].push_back(node);
      this->allNames.insert(nodes[node]["name"].get<std::string>());
    }
  }

  struct Picks {
    /// Positions in `nodes`. The first are of the rule's type, and the second were merged into an
    /// op of that type, or split into one.
    std::vector<size_t> own, rewritten;
    /// Whether it names a node that does no work.
    bool namesIdleNode = false;
    /// Whether it has a node's very name, or one that leads back to some nodes.
    bool isExact = false, isTraced = false;
    /// A node that is numbered like the traced name, which may thus be that of a node now gone.
    std::string sibling;
  };

  Picks pick(const Rule &rule) const {
    Picks picks;
    auto hasType = [&](size_t node) { return std::regex_match(typeOf(nodes[node]), rule.type); };
    std::string plain =
        allNames.contains(rule.nameText) ? rule.nameText : toPlainName(rule.nameText);
    picks.isExact = allNames.contains(plain);
    // A saved file has a rule for each node, so trying each as a pattern would take quadratic time.
    std::vector<std::string> names =
        picks.isExact ? std::vector{plain} : findOriginalNames(rule.nameText, allNames);
    picks.isTraced = !picks.isExact && !names.empty();
    if (picks.isTraced)
      picks.sibling = findNumberedSibling(rule.nameText, allNames);
    for (const std::string &name : names) {
      auto named = byName.find(name);
      picks.namesIdleNode |= named == byName.end();
      for (size_t node : named == byName.end() ? std::vector<size_t>() : named->second)
        if (hasType(node))
          picks.own.push_back(node);
        else if (picks.isTraced)
          picks.rewritten.push_back(node);
    }
    for (size_t node = 0; names.empty() && node < nodes.size(); ++node)
      if (hasType(node) && std::regex_match(nodes[node]["name"].get<std::string>(), rule.name))
        picks.own.push_back(node);
    return picks;
  }

private:
  const json &nodes;
  NodeNames allNames;
  std::map<std::string, std::vector<size_t>> byName;
};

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
    requireKeysAmong(match, {"node_type", "onnx_node_name", "inputs", "outputs"});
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
                           const NodeNames &allNames, const CompileOptions &options) {
  RuleMatcher matcher(nodes, allNames);
  std::vector<RuleMatcher::Picks> picks;
  // Of the ops that a node was split into, the one of its own type speaks for it.
  std::set<size_t> namedExactly, namedWithOwnType;
  for (const Rule &rule : rules) {
    const RuleMatcher::Picks &last = picks.emplace_back(matcher.pick(rule));
    if (last.isExact)
      namedExactly.insert(last.own.begin(), last.own.end());
    if (last.isExact || last.isTraced)
      namedWithOwnType.insert(last.own.begin(), last.own.end());
  }

  json translated = json::array();
  std::set<size_t> decided;
  for (size_t index = 0; index < rules.size(); ++index) {
    const Rule &rule = rules[index];
    const std::string &sibling = picks[index].sibling;
    std::vector<size_t> picked = picks[index].own;
    // Tracing is a guess, so it yields to a node's very name wherever that stands in the file.
    if (picks[index].isTraced)
      std::erase_if(picked, [&](size_t node) { return namedExactly.contains(node); });
    bool mayDecideNothing = picks[index].namesIdleNode, isUsed = false;
    for (size_t node : picks[index].rewritten)
      if (namedWithOwnType.contains(node))
        mayDecideNothing = true;
      else
        picked.push_back(node);
    for (size_t node : picked) {
      if (!decided.insert(node).second)
        continue;
      isUsed = true;
      if (!sibling.empty())
        printWarning(concat("placement rule ", index + 1, " names '", rule.nameText,
                            "', which the model lacks, and is applied to '",
                            nodes[node]["name"].get<std::string>(), "'; since the model has '",
                            sibling, "', the rule may be meant for a node that is gone"));
      if (rule.device != "cpu" && rule.quantize == !options.nnpaQuantize)
        throw Failure("Stickle cannot honour \"quantize\" for the node ", nodes[node]["name"],
                      ": --nnpa-quant-dynamic decides for all that are offloaded, and only "
                      "\"device\": \"cpu\" exempts one");
      if (!rule.device.empty())
        translated.push_back({{"id", nodes[node]["id"]}, {"device", rule.device}});
    }
    isUsed |= mayDecideNothing && sibling.empty();
    if (!isUsed && (!rule.device.empty() || rule.quantize))
      printWarning(concat("placement rule ", index + 1, " decides no node"));
  }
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
