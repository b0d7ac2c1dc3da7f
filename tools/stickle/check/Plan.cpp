#include "tools/stickle/check/Plan.h"

#include "tools/stickle/Terminal.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

namespace stickle::cli::check {
namespace {

std::optional<size_t> findById(const std::vector<Node> &nodes, unsigned id) {
  auto found = std::ranges::lower_bound(nodes, id, {}, &Node::id);
  return found != nodes.end() && found->id == id ? std::optional(found - nodes.begin())
                                                 : std::nullopt;
}

} // namespace

Plan::Plan(Compilation compilation) : survey(std::move(compilation.survey)) {
  if (!compilation.errors.empty())
    throw Failure(compilation.errors.front());
  nlohmann::json description = nlohmann::json::parse(compilation.description);
  for (const nlohmann::json &node : description.at("nodes"))
    nodes.push_back({node.at("id"), node.at("name"), node.at("op"), node.at("reason"),
                     node.at("device") == "nnpa", node.at("flops")});

  leads.resize(survey.units.size());
  for (size_t unit = 0; unit < leads.size(); ++unit)
    for (unsigned id : survey.units[unit].ids) {
      std::optional<size_t> node = findById(nodes, id);
      // A node that leads one unit may have had a part merged into another.
      if (node && (!leads[unit] || !nodes[*node].unit))
        nodes[*node].unit = unit;
      if (!leads[unit])
        leads[unit] = node;
    }
}

Placement Plan::placement() const {
  Placement placement;
  for (const Node &node : nodes)
    placement.push_back(node.isOffloaded);
  return placement;
}

std::vector<size_t> Plan::offloadedLeads() const {
  std::vector<size_t> offloaded;
  for (size_t unit = 0; unit < leads.size(); ++unit)
    if (leads[unit] && survey.units[unit].isOffloaded)
      offloaded.push_back(*leads[unit]);
  return offloaded;
}

/// Fixing sizes can decide a branch, and then the nodes of later subgraphs get other ids.
std::optional<size_t> Plan::find(const Node &other) const {
  auto isNamesake = [&](const Node &node) {
    return node.name == other.name && node.op == other.op;
  };
  if (std::optional<size_t> node = findById(nodes, other.id); node && isNamesake(nodes[*node]))
    return node;
  auto found = std::ranges::find_if(nodes, isNamesake);
  return found == nodes.end() ? std::nullopt : std::optional(found - nodes.begin());
}

Model takeLibrary(const std::string &path, int64_t threads) {
  Model model(Arguments{.model = path, .threads = threads, .simulate = true});
  std::filesystem::remove(path);
  return model;
}

} // namespace stickle::cli::check
