#include "lib/check/PlacedGraph.h"

#include "lib/check/Approximation.h"
#include "lib/support/Failure.h"

#include <algorithm>
#include <filesystem>

namespace stickle::check {
namespace {

std::optional<size_t> findById(const std::vector<Node> &nodes, unsigned id) {
  auto found = std::ranges::lower_bound(nodes, id, {}, &Node::id);
  return found != nodes.end() && found->id == id ? std::optional(found - nodes.begin())
                                                 : std::nullopt;
}

} // namespace

PlacedGraph::PlacedGraph(Compilation build)
    : costs(std::move(build.costs)), hiddenStates(std::move(build.hiddenStates)) {
  for (const nnpa::NodePlacement &node : build.nodes)
    nodes.push_back({node.id, node.name, node.op, node.reason, node.precision, node.precisionReason,
                     node.isOffloaded,
                     node.isOffloaded || node.precision == kSixteenBits.approximate,
                     static_cast<double>(node.flops)});

  leads.resize(costs.units.size());
  for (size_t unit = 0; unit < leads.size(); ++unit)
    for (unsigned id : costs.units[unit].ids) {
      std::optional<size_t> node = findById(nodes, id);
      // A node that leads one unit may have had a part merged into another.
      if (node && (!leads[unit] || !nodes[*node].unit))
        nodes[*node].unit = unit;
      if (!leads[unit])
        leads[unit] = node;
    }
}

Placement PlacedGraph::placement() const {
  Placement placement;
  for (const Node &node : nodes)
    placement.push_back(node.isApproximate);
  return placement;
}

size_t PlacedGraph::variantOf(size_t sample) const {
  return costs.variantOfCall.empty() ? 0 : costs.variantOfCall[sample];
}

bool PlacedGraph::mayApproximate(size_t sample, size_t unit) const {
  return costs.variants.empty() || costs.variants[variantOf(sample)][unit];
}

Placement PlacedGraph::restrictTo(size_t sample, Placement placement) const {
  for (size_t node = 0; node < nodes.size() && costs.variants.size() > 1; ++node)
    if (nodes[node].unit && !mayApproximate(sample, *nodes[node].unit))
      placement[node] = false;
  return placement;
}

bool PlacedGraph::isAlwaysOffloaded(size_t unit) const {
  return std::ranges::all_of(costs.variants, [&](const auto &variant) { return variant[unit]; });
}

std::vector<size_t> PlacedGraph::approximateLeads() const {
  std::vector<size_t> approximate;
  for (size_t unit = 0; unit < leads.size(); ++unit)
    if (leads[unit] && costs.units[unit].isApproximate)
      approximate.push_back(*leads[unit]);
  return approximate;
}

/// Fixing sizes can decide a branch, and then the nodes of later subgraphs get other ids.
std::optional<size_t> PlacedGraph::find(const Node &other) const {
  auto isNamesake = [&](const Node &node) {
    return node.name == other.name && node.op == other.op;
  };
  if (std::optional<size_t> node = findById(nodes, other.id); node && isNamesake(nodes[*node]))
    return node;
  auto found = std::ranges::find_if(nodes, isNamesake);
  return found == nodes.end() ? std::nullopt : std::optional(found - nodes.begin());
}

session::Session loadAndRemove(const std::string &library, const Options &options) try {
  session::Session loaded(library, {options.threads, /*simulate=*/true, options.modelPath});
  std::filesystem::remove(library);
  return loaded;
} catch (const Failure &failure) {
  if (options.build.target == "native")
    throw;
  throw Failure(
      failure.what(),
      "; 16 bits are checked by running, so check on such a machine or leave out --target");
}

} // namespace stickle::check
