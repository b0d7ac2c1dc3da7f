#include "tools/stickle/check/Estimate.h"

#include "tools/stickle/Terminal.h"

#include <algorithm>

namespace stickle::cli::check {
namespace {

using nnpa::Survey;
using Shapes = decltype(CompileOptions::shapes);

/// Whether, in `other`, nothing stands in the way of offloading `node`.
bool canOffload(const Plan &other, const Node &node) {
  std::optional<size_t> twin = other.find(node);
  std::optional<size_t> unit = twin ? other.nodes[*twin].unit : std::nullopt;
  return unit && !other.survey.units[*unit].remedy;
}

} // namespace

Estimate::Estimate(const Arguments &arguments, const Plan &plan, Samples samples,
                   const std::vector<NodeFigures> &figures)
    : flops(plan.nodes.size()), model(arguments.model), plan(plan),
      runFactors(plan.nodes.size(), 1) {
  std::map<Shapes, double> shares;
  for (const Sample &sample : samples) {
    Shapes shapes;
    for (const Tensor &input : sample.inputs.outlines)
      shapes[input.name] = input.shape;
    shares[shapes] += 1. / samples.size();
  }
  for (const auto &[shapes, share] : shares) {
    CompileOptions options = arguments.compile;
    options.shapes = shapes;
    Sized &sized = sizes.emplace_back(options, Plan(describe(model, options)), share);
    for (std::optional<size_t> lead : sized.plan.leads)
      sized.leads.push_back(lead ? plan.find(sized.plan.nodes[*lead]) : std::nullopt);
    for (const Node &node : sized.plan.nodes)
      if (std::optional<size_t> original = plan.find(node))
        flops[*original] += share * node.flops;
  }
  correctRuns(figures, samples.size());
}

void Estimate::correctRuns(const std::vector<NodeFigures> &figures, size_t samples) {
  std::vector<double> assumed(plan.nodes.size());
  for (const Sized &sized : sizes)
    for (size_t unit = 0; unit < sized.leads.size(); ++unit)
      if (std::optional<size_t> node = sized.leads[unit])
        assumed[*node] += sized.shareOfSamples * sized.plan.survey.units[unit].assumedRuns;
  for (size_t node = 0; node < plan.nodes.size(); ++node) {
    std::optional<size_t> unit = plan.nodes[node].unit;
    std::optional<size_t> lead = unit ? plan.leads[*unit] : std::nullopt;
    if (lead && assumed[*lead] > 0)
      runFactors[node] = figures[*lead].runs / (assumed[*lead] * samples);
    flops[node] *= runFactors[node];
  }
}

std::vector<Time> Estimate::timesOf(const Placement &placement) const {
  std::vector<Time> times(plan.nodes.size());
  for (const Sized &sized : sizes) {
    const Survey &survey = sized.plan.survey;
    auto isOffloaded = [&](size_t unit) {
      return unit != Survey::kOnCpu && sized.leads[unit] && placement[*sized.leads[unit]] &&
             !survey.units[unit].remedy;
    };
    auto charge = [&](size_t unit, double Time::*part, double nanoseconds) {
      if (std::optional<size_t> node = sized.leads[unit])
        times[*node].*part += sized.shareOfSamples * runFactors[*node] * nanoseconds;
    };
    for (size_t unit = 0; unit < survey.units.size(); ++unit) {
      charge(unit, &Time::cpuNanoseconds, survey.units[unit].remainderNanoseconds);
      if (isOffloaded(unit))
        charge(unit, &Time::acceleratorNanoseconds, survey.units[unit].acceleratorNanoseconds);
      else
        charge(unit, &Time::cpuNanoseconds, survey.units[unit].cpuNanoseconds);
    }
    for (const Survey::Transfer &transfer : survey.transfers) {
      bool isHeld = isOffloaded(transfer.writer);
      auto across = std::ranges::find(transfer.readers, !isHeld, isOffloaded);
      if (across != transfer.readers.end())
        charge(isHeld ? transfer.writer : *across, &Time::conversionNanoseconds,
               transfer.nanoseconds);
    }
  }
  return times;
}

Time Estimate::totalOf(const Placement &placement) const {
  Time total;
  for (const Time &time : timesOf(placement)) {
    total.acceleratorNanoseconds += time.acceleratorNanoseconds;
    total.cpuNanoseconds += time.cpuNanoseconds;
    total.conversionNanoseconds += time.conversionNanoseconds;
  }
  return total;
}

double Estimate::offloadedShare(const Placement &placement) const {
  double offloaded = 0, all = 0;
  for (size_t node = 0; node < flops.size(); ++node) {
    offloaded += placement[node] ? flops[node] : 0;
    all += flops[node];
  }
  return all > 0 ? offloaded / all : 0;
}

/// Options are tried on the compiler, so that the advice is known to work.
std::vector<std::string> Estimate::findRemedies() const {
  const Sized &sized = *std::ranges::max_element(sizes, {}, &Sized::shareOfSamples);
  std::optional<Plan> onZ17;
  auto remedyFor = [&](const Node &node) -> std::string {
    const std::optional<std::string> &rewrite = plan.survey.units[*node.unit].remedy;
    if (!rewrite) {
      std::optional<size_t> twin = sized.plan.find(node);
      return twin && sized.plan.nodes[*twin].isOffloaded
                 ? "--dim or --shape with the samples' sizes, at which it pays"
                 : "--placement all, or a rule for it in a placement file";
    }
    if (canOffload(sized.plan, node))
      return "--dim or --shape, to fix its sizes";
    if (sized.options.nnpa == "z16" && !onZ17) {
      CompileOptions options = sized.options;
      options.nnpa = "z17";
      onZ17.emplace(describe(model, options));
    }
    return onZ17 && canOffload(*onZ17, node) ? "--nnpa z17" : *rewrite;
  };

  std::vector<std::string> remedies(plan.nodes.size());
  for (size_t index = 0; index < remedies.size(); ++index)
    if (const Node &node = plan.nodes[index]; node.unit && !node.isOffloaded && flops[index] > 0)
      remedies[index] = remedyFor(node);
  return remedies;
}

} // namespace stickle::cli::check
