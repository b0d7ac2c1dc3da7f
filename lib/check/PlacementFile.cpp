#include "lib/check/PlacementFile.h"

#include "lib/support/Text.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace stickle::check {

using Json = nlohmann::ordered_json;

std::string formatPlacementFile(const PlacedGraph &graph, const std::string &placement,
                                const std::vector<Rule> &rules) {
  const std::string &text = graph.costs.placementFile;
  Json given = text.empty() ? Json{{"mode", placement}} : Json::parse(text);
  Json givenRules = given.value("rules", Json::array()), all = Json::array();

  for (const Rule &rule : rules) {
    const Node &node = graph.nodes[rule.node];
    // A name outlives a new export of the model, but it may be shared, and it loses to an id.
    bool needsId = std::ranges::count(graph.nodes, node.name, &Node::name) > 1 ||
                   std::ranges::any_of(givenRules, [&](const Json &other) {
                     return other.value("id", Json()) == node.id;
                   });
    Json &entry = all.emplace_back(needsId ? Json{{"id", node.id}} : Json{{"node", node.name}});
    entry["device"] = rule.isOffloaded ? "nnpa" : "cpu";
    entry["comment"] = needsId ? node.label() + ": " + rule.comment : rule.comment;
  }
  for (const Json &rule : givenRules) {
    Json &entry = all.emplace_back();
    for (const char *key : {"id", "node", "op", "device", "comment"})
      if (rule.contains(key))
        entry[key] = rule[key];
  }

  // A line for each rule, which suits an editor and a diff.
  std::string lines;
  for (const Json &rule : all)
    lines += concat(lines.empty() ? "\n" : ",\n", "    ", rule.dump());
  return concat("{\n  \"version\": 1,\n  \"mode\": ", given.value("mode", Json("auto")).dump(),
                ",\n  \"rules\": [", lines, lines.empty() ? "" : "\n  ", "]\n}\n");
}

} // namespace stickle::check
