#include "lib/check/CostEstimate.h"

#include <algorithm>
#include <numeric>

namespace stickle::check {
namespace {

using nnpa::PlacementCosts;

/// Whether, in `other`, nothing stands in the way of offloading `node`.
bool canOffload(const PlacedGraph &other, const Node &node) {
  std::optional<size_t> twin = other.find(node);
  std::optional<size_t> unit = twin ? other.nodes[*twin].unit : std::nullopt;
  return unit && !other.costs.units[*unit].remedy;
}

Time sum(const std::vector<Time> &times) {
  Time total;
  for (const Time &time : times) {
    total.acceleratorNanoseconds += time.acceleratorNanoseconds;
    total.cpuNanoseconds += time.cpuNanoseconds;
    total.conversionNanoseconds += time.conversionNanoseconds;
  }
  return total;
}

double countApproximate(const std::vector<double> &flops, const Placement &placement) {
  return std::inner_product(flops.begin(), flops.end(), placement.begin(), 0.);
}

double shareOf(double part, const std::vector<double> &flops) {
  double all = std::accumulate(flops.begin(), flops.end(), 0.);
  return all > 0 ? part / all : 0;
}

} // namespace

CostEstimate::CostEstimate(const CompileOptions &build, const Compiler &compile,
                           const PlacedGraph &graph, Samples samples,
                           const std::vector<NodeFigures> &figures)
    : flops(graph.nodes.size()), compile(compile), graph(graph), runFactors(graph.nodes.size(), 1) {
  std::map<InputShapes, std::vector<size_t>> alike;
  for (const Sample &sample : samples)
    alike[sample.rows.shapesOfCall].push_back(sample.position);
  int64_t calls = countCalls(samples);
  for (const auto &[shapes, members] : alike) {
    CompileOptions options = build;
    options.shapes = shapes;
    options.calls.clear();
    SizedGraph &sized = sizes.emplace_back(options, PlacedGraph(compile(options, "")), members, 0.,
                                           std::vector<double>(graph.nodes.size()));
    for (size_t member : members)
      sized.shareOfCalls += 1. * samples[member].rows.calls / calls;
    for (std::optional<size_t> lead : sized.graph.leads)
      sized.leads.push_back(lead ? graph.find(sized.graph.nodes[*lead]) : std::nullopt);
    for (const Node &node : sized.graph.nodes)
      if (std::optional<size_t> original = graph.find(node))
        sized.flops[*original] += node.flops;
  }
  correctRuns(figures, calls);
  for (SizedGraph &sized : sizes)
    for (size_t node = 0; node < flops.size(); ++node)
      flops[node] += sized.shareOfCalls * (sized.flops[node] *= runFactors[node]);
}

void CostEstimate::correctRuns(const std::vector<NodeFigures> &figures, int64_t calls) {
  std::vector<double> assumed(graph.nodes.size());
  for (const SizedGraph &sized : sizes)
    for (size_t unit = 0; unit < sized.leads.size(); ++unit)
      if (std::optional<size_t> node = sized.leads[unit])
        assumed[*node] += sized.shareOfCalls * sized.graph.costs.units[unit].assumedRuns;
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    std::optional<size_t> unit = graph.nodes[node].unit;
    std::optional<size_t> lead = unit ? graph.leads[*unit] : std::nullopt;
    if (lead && assumed[*lead] > 0)
      runFactors[node] = figures[*lead].runs / (assumed[*lead] * calls);
  }
}

void CostEstimate::addTimes(const SizedGraph &sized, const Placement &placement, double weight,
                            std::vector<Time> &times) const {
  const PlacementCosts &costs = sized.graph.costs;
  auto isOffloaded = [&](size_t unit) {
    return unit != PlacementCosts::kOnCpu && sized.leads[unit] && placement[*sized.leads[unit]] &&
           !costs.units[unit].remedy;
  };
  auto charge = [&](size_t unit, double Time::*part, double nanoseconds) {
    if (std::optional<size_t> node = sized.leads[unit])
      times[*node].*part += weight * runFactors[*node] * nanoseconds;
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

std::vector<Time> CostEstimate::timesOf(const PlacedGraph &build,
                                        const Placement &placement) const {
  std::vector<Time> times(graph.nodes.size());
  for (const SizedGraph &sized : sizes)
    addTimes(sized, build.restrictTo(sized.samples.front(), placement), sized.shareOfCalls, times);
  return times;
}

Time CostEstimate::totalOf(const PlacedGraph &build, const Placement &placement) const {
  return sum(timesOf(build, placement));
}

double CostEstimate::approximateShare(const PlacedGraph &build) const {
  std::vector<double> approximate(flops.size());
  for (const SizedGraph &sized : sizes) {
    Placement placement = build.restrictTo(sized.samples.front(), build.placement());
    for (size_t node = 0; node < flops.size(); ++node)
      approximate[node] += placement[node] ? sized.shareOfCalls * sized.flops[node] : 0;
  }
  return shareOf(std::accumulate(approximate.begin(), approximate.end(), 0.), flops);
}

std::vector<SampleEstimate> CostEstimate::estimateEachSample() const {
  std::vector<SampleEstimate> estimates;
  for (const SizedGraph &sized : sizes) {
    auto totalUnder = [&](const Placement &placement) {
      std::vector<Time> times(placement.size());
      addTimes(sized, placement, 1, times);
      return sum(times);
    };
    Placement placement = graph.restrictTo(sized.samples.front(), graph.placement());
    SampleEstimate estimate{graph.variantOf(sized.samples.front()),
                            shareOf(countApproximate(sized.flops, placement), sized.flops),
                            totalUnder(placement), totalUnder(Placement(placement.size()))};
    estimates.resize(std::max(estimates.size(), sized.samples.back() + 1));
    for (size_t sample : sized.samples)
      estimates[sample] = estimate;
  }
  return estimates;
}

/// Options are tried on the compiler, so that the advice is known to work.
std::vector<std::string> CostEstimate::findRemedies() const {
  const SizedGraph &sized = *std::ranges::max_element(sizes, {}, &SizedGraph::shareOfCalls);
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
