#include "lib/check/Repair.h"

#include "lib/check/PlacementSearch.h"
#include "lib/check/Wording.h"
#include "lib/support/OutputFile.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

namespace stickle::check {
namespace {

/// The number of trials follows from the model's size, never from the clock, so that a search
/// repeats. This is about a minute's work for one core.
constexpr double kSearchFlops = 2e12, kFlopsOfNode = 1e6;
constexpr double kMinTrials = 40, kMaxTrials = 600;
/// Two timings of one build differ by up to about this factor.
constexpr double kMinGain = 1.03;

struct Rule {
  size_t node;
  bool isApproximate;
  std::string comment;
};

/// The placement that the user gave, under `rules` that win, as the file that `--placement` reads.
std::string formatPlacementFile(const Evidence &evidence, const std::vector<Rule> &rules) {
  using Json = nlohmann::ordered_json;
  const PlacedGraph &graph = evidence.probed.graph;
  const Approximation &approximation = evidence.approximation;
  const std::string &text = graph.costs.placementFile;
  Json given = text.empty() ? Json{{"mode", evidence.options.build.placement}} : Json::parse(text);
  Json givenRules = given.value("rules", Json::array()), all = Json::array();

  for (const Rule &rule : rules) {
    const Node &node = graph.nodes[rule.node];
    // A name outlives a new export of the model, but it may be shared, and it loses to an id.
    bool needsId = std::ranges::count(graph.nodes, node.name, &Node::name) > 1 ||
                   std::ranges::any_of(givenRules, [&](const Json &other) {
                     return other.value("id", Json()) == node.id;
                   });
    Json &entry = all.emplace_back(needsId ? Json{{"id", node.id}} : Json{{"node", node.name}});
    entry[approximation.key] = rule.isApproximate ? approximation.approximate : approximation.exact;
    entry["comment"] = needsId ? node.label() + ": " + rule.comment : rule.comment;
  }
  for (const Json &rule : givenRules) {
    Json &entry = all.emplace_back();
    for (const char *key : {"id", "node", "op", "device", "precision", "comment"})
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

int countTrials(const Evidence &evidence) {
  const std::vector<double> &flops = evidence.estimate.flops;
  double each = std::reduce(flops.begin(), flops.end(), kFlopsOfNode * (flops.size() + 1));
  return std::clamp(kSearchFlops / each / countCalls(evidence.samples), kMinTrials, kMaxTrials);
}

/// The time that is lost, by the cost model. The user asked for the accelerator even where the CPU
/// is faster, so a part of the work that moves always counts.
PlacementSearch::Price estimatePrice(const Placement &start, const PlacedGraph &graph,
                                     const CostEstimate &estimate) {
  return [&estimate, &graph, start, before = estimate.totalOf(graph, start).totalNanoseconds(),
          onCpu = estimate.timesOf(graph, Placement(start.size()))](const Placement &placement) {
    double least = 0;
    for (size_t node = 0; node < start.size(); ++node)
      if (start[node] && !placement[node])
        least += 1 + onCpu[node].cpuNanoseconds / 4;
    return std::max(least, estimate.totalOf(graph, placement).totalNanoseconds() - before);
  };
}

/// The time that is lost, as it was measured. A node's own figure is noisy, and may be charged to
/// another in the same kernel, so it saves at least half of what its flops do on average.
PlacementSearch::Price measurePrice(const Placement &start, const Evidence &evidence) {
  std::vector<double> prices = evidence.estimate.flops;
  if (const std::optional<Timing> &timing = evidence.timing) {
    double flops = 1 + std::inner_product(start.begin(), start.end(), prices.begin(), 0.);
    double saved = std::max(timing->call.savedNanoseconds(), timing->call.nanoseconds / 10);
    for (size_t node = 0; node < start.size(); ++node)
      prices[node] =
          std::max(timing->ofNode(evidence.probed.graph.nodes[node].id).savedNanoseconds(),
                   saved * prices[node] / flops / 2);
  }
  return [start, prices](const Placement &placement) {
    double sum = 0;
    for (size_t node = 0; node < start.size(); ++node)
      if (start[node] && !placement[node])
        sum += 1 + prices[node];
    return sum;
  };
}

bool isSlow(const Evidence &evidence, size_t node) {
  return evidence.timing && evidence.timing->isSlow(evidence.probed.graph.nodes[node].id);
}

std::string explainMove(const Evidence &evidence, size_t node) {
  const NodeFigures &figures = evidence.figures[node];
  if (isSlow(evidence, node))
    return "was slower in 16 bits";
  if (figures.violatesRange)
    return "has a range violation on the accelerator";
  return std::isnan(figures.ownError) ? "adds error"
                                      : "adds an error of " + spellError(figures.ownError);
}

Repair summarize(const Evidence &evidence, const std::vector<Rule> &rules, const PlacedGraph &built,
                 const Outcome &outcome) {
  Placement placement = built.placement();
  std::vector<size_t> moved = evidence.probed.graph.approximateLeads();
  std::erase_if(moved, [&](size_t node) { return placement[node]; });
  Gates given = evidence.gates;
  given.excused.clear();
  return {formatPlacementFile(evidence, rules),
          moved,
          rejudge(outcome, given),
          outcome.passed(),
          evidence.estimate.approximateShare(built),
          evidence.estimate.totalOf(built, placement)};
}

/// The cost model may want the neighbours of a moved node to follow it, as they did in `unpinned`.
/// A rule holds at all sizes, so a node whose device depends on them is left to the cost model.
void pinSoundNodes(const PlacedGraph &graph, const PlacedGraph &unpinned,
                   const Placement &placement, std::vector<Rule> &rules) {
  for (size_t unit = 0; unit < graph.leads.size(); ++unit)
    if (std::optional<size_t> node = graph.leads[unit]; node && placement[*node] &&
                                                        graph.isAlwaysOffloaded(unit) &&
                                                        !unpinned.costs.units[unit].isApproximate)
      rules.push_back({*node, true, "is sound, and would otherwise follow its neighbours"});
}

Repair verify(const Placement &placement, const Evidence &evidence, const Compiler &compile,
              const Listener &listener, const std::string &folder) {
  const PlacedGraph &graph = evidence.probed.graph;
  std::vector<Rule> rules;
  for (size_t node : graph.approximateLeads())
    if (!placement[node])
      rules.push_back({node, false, explainMove(evidence, node)});
  listener.setActivity(
      concat("searching: verifying a build with ", counted(rules.size(), "node"), " moved"));
  CompileOptions options = evidence.options.build;
  options.placement = folder + "/placement.json";
  writeFile(options.placement, formatPlacementFile(evidence, rules));

  if (evidence.approximation.isAccelerator()) {
    pinSoundNodes(graph, PlacedGraph(compile(options, "")), placement, rules);
    writeFile(options.placement, formatPlacementFile(evidence, rules));
  }

  std::string library = folder + "/repaired.so";
  PlacedGraph built(compile(options, library));
  Session repaired = loadAndRemove(library, evidence.options);
  Repair tried =
      summarize(evidence, rules, built, judge(repaired, evidence.samples, evidence.gates));
  if (tried.isFound && evidence.reference)
    tried.timing = timeSideBySide(repaired, *evidence.reference, evidence.samples);
  return tried;
}

/// Moves nodes of `placement` until a real build passes, or none is left.
Repair keepGates(Placement &placement, const Evidence &evidence, const Compiler &compile,
                 const Listener &listener, const std::string &folder) {
  const PlacedGraph &graph = evidence.probed.graph;
  if (evidence.outcome.passed()) {
    Repair unchanged = summarize(evidence, {}, graph, evidence.outcome);
    unchanged.timing = evidence.timing;
    return unchanged;
  }

  std::vector<Suspect> suspects;
  for (size_t node : graph.approximateLeads()) {
    placement[node] = !evidence.figures[node].violatesRange;
    if (placement[node])
      suspects.push_back({node, evidence.figures[node].ownError});
  }
  int budget = countTrials(evidence), trials = 0;
  auto trial = [&](const Placement &tried) {
    listener.setActivity(concat("searching: trial ", ++trials, " of up to about ", budget));
    return evidence.probed.judge(tried, evidence.samples, evidence.gates);
  };
  PlacementSearch::Price price = evidence.approximation.isAccelerator()
                                     ? estimatePrice(placement, graph, evidence.estimate)
                                     : measurePrice(placement, evidence);
  PlacementSearch search(placement, suspects, trial, price, budget);
  placement = search.propose();
  while (true) {
    Repair tried = verify(placement, evidence, compile, listener, folder);
    if (tried.isFound)
      return tried;
    if (std::optional<size_t> named =
            findNamedNode(graph, placement, tried.outcome.stop.value_or(Stop()).message))
      placement[*named] = false;
    else if (!search.widen(placement))
      return tried;
  }
}

} // namespace

Repair repair(const Evidence &evidence, const Compiler &compile, const Listener &listener,
              const std::string &folder) {
  Placement placement = evidence.probed.graph.placement();
  Repair sound = keepGates(placement, evidence, compile, listener, folder);

  // The compiler only guesses which products gain, and at the samples' sizes it may be wrong.
  Placement faster = placement;
  for (size_t node : evidence.probed.graph.approximateLeads())
    faster[node] = placement[node] && !isSlow(evidence, node);
  if (faster == placement || !sound.timing)
    return sound;
  Repair tried = verify(faster, evidence, compile, listener, folder);
  bool gains =
      tried.timing && tried.timing->call.speedup() > kMinGain * sound.timing->call.speedup();
  return gains ? tried : sound;
}

} // namespace stickle::check
