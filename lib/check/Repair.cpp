#include "lib/check/Repair.h"

#include "lib/check/Fault.h"
#include "lib/check/PlacementFile.h"
#include "lib/check/PlacementSearch.h"
#include "lib/check/Wording.h"
#include "lib/support/OutputFile.h"

#include <algorithm>
#include <numeric>

namespace stickle::check {
namespace {

/// The number of trials follows from the model's size, never from the clock, so that a search
/// repeats. This is about a minute's work for one core.
constexpr double kSearchFlops = 2e12, kFlopsOfNode = 1e6;
constexpr double kMinTrials = 40, kMaxTrials = 600;

class Repairer {
public:
  Repairer(const Evidence &evidence, const Compiler &compile, Listener &listener,
           const std::string &folder)
      : evidence(evidence), graph(evidence.probed.graph), compile(compile), listener(listener),
        folder(folder) {}

  Repair run() {
    Placement placement = graph.placement();
    if (evidence.outcome.passed())
      return summarize(format({}), placement, evidence.outcome);

    for (size_t node : graph.offloadedLeads())
      placement[node] = !evidence.figures[node].violatesRange;
    int budget = countTrials(), trials = 0;
    auto trial = [&](const Placement &tried) {
      listener.reportSearchStep(concat("trial ", ++trials, " of up to about ", budget));
      return evidence.probed.judge(tried, evidence.samples, evidence.gates);
    };
    PlacementSearch search(placement, findSuspects(placement), trial, priceAgainst(placement),
                           budget);
    placement = search.propose();
    while (true) {
      Repair tried = verify(placement);
      if (tried.outcome.passed())
        return tried;
      if (std::optional<size_t> named =
              findNamedNode(graph, placement, tried.outcome.stop.value_or("")))
        placement[*named] = false;
      else if (!search.widen(placement))
        return tried;
    }
  }

private:
  int countTrials() const {
    const std::vector<double> &flops = evidence.estimate.flops;
    double each = std::reduce(flops.begin(), flops.end(), kFlopsOfNode * (flops.size() + 1));
    return std::clamp(kSearchFlops / each / evidence.samples.size(), kMinTrials, kMaxTrials);
  }

  std::vector<Suspect> findSuspects(const Placement &placement) const {
    std::vector<Suspect> suspects;
    for (size_t node : graph.offloadedLeads())
      if (placement[node])
        suspects.push_back({node, evidence.figures[node].ownError});
    return suspects;
  }

  /// The time that is lost. The user asked for the accelerator even where the CPU is faster, so a
  /// part of the work that moves always counts.
  PlacementSearch::Price priceAgainst(const Placement &start) const {
    const CostEstimate &estimate = evidence.estimate;
    return [&estimate, start, before = estimate.totalOf(start).totalNanoseconds(),
            onCpu = estimate.timesOf(Placement(start.size()))](const Placement &placement) {
      double least = 0;
      for (size_t node = 0; node < start.size(); ++node)
        if (start[node] && !placement[node])
          least += 1 + onCpu[node].cpuNanoseconds / 4;
      return std::max(least, estimate.totalOf(placement).totalNanoseconds() - before);
    };
  }

  std::string format(const std::vector<Rule> &rules) const {
    return formatPlacementFile(graph, evidence.options.build.placement, rules);
  }

  std::string explainMove(size_t node) const {
    const NodeFigures &figures = evidence.figures[node];
    if (figures.violatesRange)
      return "has a range violation on the accelerator";
    return std::isnan(figures.ownError) ? "adds error"
                                        : "adds an error of " + spellError(figures.ownError);
  }

  Repair verify(const Placement &placement) {
    std::vector<Rule> rules;
    for (size_t node : graph.offloadedLeads())
      if (!placement[node])
        rules.push_back({node, false, explainMove(node)});
    listener.reportSearchStep(
        concat("verifying a build with ", counted(rules.size(), "node"), " moved"));
    BuildOptions options = evidence.options.build;
    options.placement = folder + "/placement.json";
    writeFile(options.placement, format(rules));

    // The cost model may want the neighbours to follow, but sound nodes stay.
    PlacedGraph unpinned(compile(options, ""));
    for (size_t unit = 0; unit < graph.leads.size(); ++unit)
      if (std::optional<size_t> node = graph.leads[unit]; node && placement[*node] &&
                                                          graph.costs.units[unit].isOffloaded &&
                                                          !unpinned.costs.units[unit].isOffloaded)
        rules.push_back({*node, true, "is sound, and would otherwise follow its neighbours"});
    writeFile(options.placement, format(rules));

    std::string library = folder + "/repaired.so";
    PlacedGraph built(compile(options, library));
    Outcome outcome =
        judge(loadAndRemove(library, evidence.options), evidence.samples, evidence.gates);
    return summarize(format(rules), built.placement(), outcome);
  }

  Repair summarize(const std::string &file, const Placement &placement,
                   const Outcome &outcome) const {
    std::vector<size_t> moved = graph.offloadedLeads();
    std::erase_if(moved, [&](size_t node) { return placement[node]; });
    return {file, moved, outcome, evidence.estimate.offloadedShare(placement),
            evidence.estimate.totalOf(placement)};
  }

  const Evidence &evidence;
  const PlacedGraph &graph;
  const Compiler &compile;
  Listener &listener;
  const std::string &folder;
};

} // namespace

Repair repair(const Evidence &evidence, const Compiler &compile, Listener &listener,
              const std::string &folder) {
  return Repairer(evidence, compile, listener, folder).run();
}

} // namespace stickle::check
