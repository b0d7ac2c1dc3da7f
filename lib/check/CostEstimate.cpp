#include "lib/check/CostEstimate.h"

#include <algorithm>

namespace stickle::check {
namespace {

using nnpa::PlacementCosts;
using Shapes = decltype(CompileOptions::shapes);

/// Whether, in `other`, nothing stands in the way of offloading `node`.
bool canOffload(const PlacedGraph &other, const Node &node) {
  std::optional<size_t> twin = other.find(node);
  std::optional<size_t> unit = twin ? other.nodes[*twin].unit : std::nullopt;
  return unit && !other.costs.units[*unit].remedy;
}

} // namespace

CostEstimate::CostEstimate(const CompileOptions &build, const Compiler &compile,
                           const PlacedGraph &graph, Samples samples,
                           const std::vector<NodeFigures> &figures)
    : flops(graph.nodes.size()), compile(compile), graph(graph), runFactors(graph.nodes.size(), 1) {
  std::map<Shapes, double> shares;
  for (const Sample &sample : samples) {
    Shapes shapes;
    for (const Tensor &input : sample.inputs.outlines)
      shapes[input.name] = input.shape;
    shares[shapes] += 1. / samples.size();
  }
  for (const auto &[shapes, share] : shares) {
    CompileOptions options = build;
    options.shapes = shapes;
    SizedGraph &sized = sizes.emplace_back(options, PlacedGraph(compile(options, "")), share);
    for (std::optional<size_t> lead : sized.graph.leads)
      sized.leads.push_back(lead ? graph.find(sized.graph.nodes[*lead]) : std::nullopt);
    for (const Node &node : sized.graph.nodes)
      if (std::optional<size_t> original = graph.find(node))
        flops[*original] += share * node.flops;
  }
  correctRuns(figures, samples.size());
}

void CostEstimate::correctRuns(const std::vector<NodeFigures> &figures, size_t samples) {
  std::vector<double> assumed(graph.nodes.size());
  for (const SizedGraph &sized : sizes)
    for (size_t unit = 0; unit < sized.leads.size(); ++unit)
      if (std::optional<size_t> node = sized.leads[unit])
        assumed[*node] += sized.shareOfSamples * sized.graph.costs.units[unit].assumedRuns;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    std::optional<size_t> unit = graph.nodes[node].unit;
    std::optional<size_t> lead = unit ? graph.leads[*unit] : std::nullopt;
    if (lead && assumed[*lead] > 0)
      runFactors[node] = figures[*lead].runs / (assumed[*lead] * samples);
    flops[node] *= runFactors[node];
  }
}

std::vector<Time> CostEstimate::timesOf(const Placement &placement) const {
  std::vector<Time> times(graph.nodes.size());
  for (const SizedGraph &sized : sizes) {
    const PlacementCosts &costs = sized.graph.costs;
    auto isOffloaded = [&](size_t unit) {
      return unit != PlacementCosts::kOnCpu && sized.leads[unit] && placement[*sized.leads[unit]] &&
             !costs.units[unit].remedy;
    };
    auto charge = [&](size_t unit, double Time::*part, double nanoseconds) {
      if (std::optional<size_t> node = sized.leads[unit])
        times[*node].*part += sized.shareOfSamples * runFactors[*node] * nanoseconds;
    };
    for (size_t unit = 0; unit < costs.units.size(); ++unit) {
      charge(unit, &Time::cpuNanoseconds, costs.units[unit].remainderNanoseconds);
      if (isOffloaded(unit))
        charge(unit, &Time::acceleratorNanoseconds, costs.units[unit].acceleratorNanoseconds);
      else
        charge(unit, &Time::cpuNanoseconds, costs.units[unit].cpuNanoseconds);
    }
    for (const PlacementCosts::Transfer &transfer : costs.transfers) {
      bool isHeld = isOffloaded(transfer.writer);
      auto across = std::ranges::find(transfer.readers, !isHeld, isOffloaded);
      if (across != transfer.readers.end())
        charge(isHeld ? transfer.writer : *across, &Time::conversionNanoseconds,
               transfer.nanoseconds);
    }
  }
  return times;
}

Time CostEstimate::totalOf(const Placement &placement) const {
  Time total;
  for (const Time &time : timesOf(placement)) {
    total.acceleratorNanoseconds += time.acceleratorNanoseconds;
    total.cpuNanoseconds += time.cpuNanoseconds;
    total.conversionNanoseconds += time.conversionNanoseconds;
  }
  return total;
}

double CostEstimate::approximateShare(const Placement &placement) const {
  double approximate = 0, all = 0;
  for (size_t node = 0; node < flops.size(); ++node) {
    approximate += placement[node] ? flops[node] : 0;
    all += flops[node];
  }
  return all > 0 ? approximate / all : 0;
}

/// Options are tried on the compiler, so that the advice is known to work.
std::vector<std::string> CostEstimate::findRemedies() const {
  const SizedGraph &sized = *std::ranges::max_element(sizes, {}, &SizedGraph::shareOfSamples);
  std::optional<PlacedGraph> onZ17;
  auto remedyFor = [&](const Node &node) -> std::string {
    const std::optional<std::string> &rewrite = graph.costs.units[*node.unit].remedy;
    if (!rewrite) {
      std::optional<size_t> twin = sized.graph.find(node);
      return twin && sized.graph.nodes[*twin].isOffloaded
                 ? "--dim or --shape with the samples' sizes, at which it pays"
                 : "--placement all, or a rule for it in a placement file";
    }
    if (canOffload(sized.graph, node))
      return "--dim or --shape, to fix its sizes";
    if (sized.options.nnpa == "z16" && !onZ17) {
      CompileOptions options = sized.options;
      options.nnpa = "z17";
      onZ17.emplace(compile(options, ""));
    }
    return onZ17 && canOffload(*onZ17, node) ? "--nnpa z17" : *rewrite;
  };

  std::vector<std::string> remedies(graph.nodes.size());
  for (size_t index = 0; index < remedies.size(); ++index)
    if (const Node &node = graph.nodes[index]; node.unit && !node.isOffloaded && flops[index] > 0)
      remedies[index] = remedyFor(node);
  return remedies;
}

} // namespace stickle::check
