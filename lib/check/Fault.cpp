// A large error in a node proves nothing, since it may never reach an output. So the node is found
// by experiment: approximate the nodes in order, and see which one makes the gates fail.
#include "lib/check/Fault.h"

#include "lib/check/Bisect.h"
#include "lib/check/Wording.h"
#include "lib/nnpa/DLFloat16.h"

#include <algorithm>

namespace stickle::check {
namespace {

/// A node magnifies error if it has this many times that of any node before it.
constexpr double kMinGain = 8;
/// Softmaxes and trained weights have a few tiny elements, which do no harm.
constexpr double kHarmlessUnderflowShare = 0.01;

constexpr char kWhyMagnified[] = ", as when nearly equal values cancel or a function is steep";

Fault explainViolation(size_t node, const NodeFigures &figures) {
  if (figures.largestMagnitude() >= nnpa::kDLFloat16Max)
    return {node, "overflow",
            concat("its result reaches ", spellValue(figures.largestMagnitude()),
                   ", and DLFLOAT16 ends at 8.6e9")};
  if (figures.meetsNan)
    return {node, "nonfinite", "it meets NaN, which the CPU passes on but the accelerator refuses"};
  if (figures.givesInfinity)
    return {node, "nonfinite",
            "it gives an infinity, which the CPU passes on but the accelerator refuses"};
  if (figures.saturated)
    return {node, "overflow", "an operand is past 8.6e9, where DLFLOAT16 ends"};
  return {node, "overflow", "a value on the way to its result is infinite in DLFLOAT16"};
}

/// For an offloaded node that goes far wrong even from exact operands.
Fault explainOffloadedError(size_t node, const NodeFigures &figures) {
  std::string effect = " gives it an error of " + spellError(figures.ownError);
  if (figures.saturated)
    return {node, "saturation",
            concat("clamping ", counted(figures.saturated, "value"), " to 8.6e9", effect)};
  if (figures.underflowedShare > kHarmlessUnderflowShare ||
      figures.underflowedNorm > figures.ownError / 2)
    return {node, "underflow",
            concat("turning ", counted(figures.underflowed, "value"), " below 4.7e-10 to zero",
                   effect)};
  return {node, "amplification", concat("rounding to 10 bits", effect, kWhyMagnified)};
}

/// The same for a node in 16 bits.
Fault explainSixteenBitError(size_t node, const NodeFigures &figures) {
  if (std::isinf(figures.ownError) && (figures.meetsNan || figures.givesInfinity))
    return {node, "nonfinite",
            "it meets or gives an infinity, and 16 bits do not keep those as f32 does"};
  return {node, "amplification",
          concat("rounding to 16 bits gives it an error of ", spellError(figures.ownError),
                 ", as when a few elements dwarf the rest of their row, or terms cancel")};
}

struct FaultLocator {
  const Approximation &approximation;
  const ProbedModel &probed;
  const std::vector<NodeFigures> &figures;
  Samples samples;
  const Gates &gates;
  const PlacedGraph &graph = probed.graph;
  std::vector<size_t> order = graph.approximateLeads();
  std::map<size_t, Outcome> tried;

  std::optional<Fault> run() {
    if (order.empty())
      return std::nullopt;
    Outcome whole = tryThrough(order.size() - 1);
    // On one sample, and with its own rounding, the probed build may just pass.
    size_t first = findFirst([&](const Outcome &part) {
      return whole.passed() ? part.damage >= 0.9 * whole.damage : !part.passed();
    });
    if (std::optional<Fault> fault = explainSudden(first))
      return fault;
    // Drift that crosses the limit matters less than a later node that does most of the damage.
    if (whole.damage > 2 * tryThrough(first).damage) {
      size_t worst =
          findFirst([&](const Outcome &part) { return part.damage >= whole.damage / 2; });
      if (std::optional<Fault> fault = explainSudden(worst))
        return fault;
    }
    return explainGradual(first);
  }

private:
  /// Approximates the nodes of `order` up to the one at `last`.
  Placement placeThrough(size_t last) const {
    Placement placement(graph.nodes.size());
    for (size_t position = 0; position <= last; ++position)
      placement[order[position]] = true;
    return placement;
  }

  const Outcome &tryThrough(size_t last) {
    auto [entry, isNew] = tried.try_emplace(last);
    if (isNew)
      entry->second = probed.judge(placeThrough(last), samples, gates);
    return entry->second;
  }

  size_t findFirst(const std::function<bool(const Outcome &)> &isBad) {
    return bisect(order.size() - 1, [&](size_t last) { return isBad(tryThrough(last)); });
  }

  std::optional<Fault> explainSudden(size_t position) {
    size_t node = order[position];
    const NodeFigures &own = figures[node];
    if (own.violatesRange)
      return explainViolation(node, own);
    double before = position > 0 ? tryThrough(position - 1).damage : 0;
    if (own.ownError > approximation.ordinaryError && tryThrough(position).damage > 1.5 * before)
      return approximation.isAccelerator() ? explainOffloadedError(node, own)
                                           : explainSixteenBitError(node, own);
    return findAmplifier(position);
  }

  /// The node, exact or not, at which the error of the nodes through `position` jumps.
  std::optional<Fault> findAmplifier(size_t position) {
    std::vector<NodeFigures> partial = probed.measure(placeThrough(position), samples);
    double reached = std::min(tryThrough(position).largestRelativeError(), 1.);
    double before = 0;
    std::optional<size_t> source;
    for (std::optional<size_t> node : graph.leads) {
      if (!node || !(partial[*node].error > before))
        continue;
      double inherited = partial[*node].inheritedError;
      if (source && inherited > kMinGain * before && inherited > reached / kMinGain)
        return Fault{*node, "amplification",
                     concat("it turns an error of ", spellError(before), " in ",
                            graph.nodes[*source].label(), " into ", spellError(inherited),
                            kWhyMagnified)};
      before = partial[*node].error;
      source = node;
    }
    return std::nullopt;
  }

  Fault explainGradual(size_t position) {
    size_t node = order[position];
    std::string own = spellError(figures[node].ownError);
    if (position == 0)
      return {node, "rounding",
              concat("its ordinary rounding error of ", own,
                     " is already too much, and reaches the outputs as ",
                     spellError(tryThrough(0).largestRelativeError()))};
    return {node, "drift",
            concat("it adds an error of just ", own, ", but with that of the ",
                   counted(position, "node"), ' ', approximation.whereApproximate,
                   " before it, that is too much")};
  }
};

} // namespace

std::optional<size_t> findNamedNode(const PlacedGraph &graph, const Placement &placement,
                                    const std::string &message) {
  for (size_t node : graph.approximateLeads())
    if (placement[node] && message.starts_with(graph.nodes[node].label() + ':'))
      return node;
  return std::nullopt;
}

std::optional<Fault> findFault(const Evidence &evidence) {
  const auto &[options, approximation, gates, reference, samples, outcome, probed, figures,
               estimate, timing] = evidence;
  if (outcome.passed())
    return std::nullopt;
  Samples worst = samples.subspan(outcome.worstSample, 1);
  const PlacedGraph &graph = probed.graph;
  if (outcome.stop && approximation.isAccelerator()) {
    for (size_t node : graph.approximateLeads())
      if (figures[node].violatesRange)
        return explainViolation(node, figures[node]);
    std::optional<size_t> named = findNamedNode(graph, graph.placement(), outcome.stop->message);
    if (named && probed.judge(graph.placement(), worst, gates).passed())
      return Fault{*named, "overflow", "it overflows once it is merged with its neighbours"};
  }
  return FaultLocator{approximation, probed, figures, worst, gates}.run();
}

} // namespace stickle::check
