// The verdict compares two real builds: the user's, and a reference in which every node is exact. A
// third build, with probes, explains the verdict node by node and guides the repair.
#include "lib/check/Check.h"

#include "lib/check/Noise.h"
#include "lib/check/Wording.h"
#include "lib/support/TemporaryPath.h"

#include <algorithm>
#include <filesystem>

namespace stickle::check {
namespace {

namespace fs = std::filesystem;

/// The gates, with a threshold for each output that is to have one.
Gates resolveThresholds(const Options &options, std::span<const stickle_tensor_info> outputs,
                        const std::set<std::string> &hiddenStates) {
  Gates gates = options.gates;
  gates.hiddenStates = hiddenStates;
  std::vector<std::string> names, states, scores;
  for (const stickle_tensor_info &output : outputs) {
    names.emplace_back(output.name);
    if (findElementType(output.type)->isFloat())
      (hiddenStates.contains(output.name) ? states : scores).emplace_back(output.name);
  }
  // If all outputs seem to be hidden states, whoever gives a threshold knows better.
  if (options.defaultThreshold)
    for (const std::string &name : scores.empty() ? states : scores)
      gates.thresholds.try_emplace(name, *options.defaultThreshold);
  if (options.defaultThreshold && gates.thresholds.empty())
    throw Failure("--threshold: the model has no floating-point output; name one, as OUTPUT=T");
  for (const auto &[name, threshold] : gates.thresholds)
    if (!std::ranges::count(names, name))
      throw Failure("--threshold: the model has no output '", name, "'", suggest(name, names));
  return gates;
}

bool hasDecisions(const Outcome &outcome) {
  return std::ranges::any_of(outcome.outputs, &OutputFigures::decisions);
}

/// Settles which of the seeming hidden states the user's gates pass over.
void skipHiddenStates(Report &report, const Options &options, const Session &reference,
                      Samples samples) {
  Gates &gates = report.gates;
  bool gatesClasses = gates.maxFlips && gates.thresholds.empty();
  // If no other output has decisions, whoever limits the flips knows better.
  if (gatesClasses && !gates.hiddenStates.empty() &&
      !hasDecisions(judge(reference, samples.first(1), gates)))
    gates.hiddenStates.clear();
  for (const std::string &name : gates.hiddenStates)
    if (gatesClasses || (options.defaultThreshold && !gates.thresholds.contains(name)))
      report.skippedOutputs.push_back(name);
}

/// The user's options, with every node exact.
CompileOptions referenceFor(CompileOptions options, Instrument instrument) {
  if (options.precision == kSixteenBits.approximate)
    options.precision = kSixteenBits.exact;
  options.nnpa = "off";
  options.nnpaQuantize = false;
  options.instrument = instrument;
  return options;
}

void describeNodes(Report &report, const Evidence &evidence) {
  const PlacedGraph &graph = evidence.probed.graph;
  const CostEstimate &estimate = evidence.estimate;
  Placement placement = graph.placement();
  std::vector<Time> times = estimate.timesOf(graph, placement);
  bool isAccelerator = evidence.approximation.isAccelerator();
  std::vector<std::string> remedies =
      isAccelerator ? estimate.findRemedies() : std::vector<std::string>(graph.nodes.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    NodeReport node{graph.nodes[index], evidence.figures[index], times[index], {}, remedies[index]};
    node.flops = estimate.flops[index];
    node.sharedReason = isAccelerator ? node.reason : node.precisionReason;
    if (node.unit && !graph.costs.units[*node.unit].verdict.empty())
      node.sharedReason = graph.costs.units[*node.unit].verdict;
    if (node.unit && graph.leads[*node.unit] != index)
      node.mergedInto = graph.nodes[*graph.leads[*node.unit]].id;
    report.nodes.push_back(std::move(node));
  }
  for (std::optional<size_t> lead : graph.leads)
    if (lead)
      report.order.push_back(*lead);
  report.approximateShare = estimate.approximateShare(graph);
  report.time = estimate.totalOf(graph, placement);
  report.timeOnCpuAlone = estimate.totalOf(graph, Placement(placement.size()));
}

void describeVariants(Report &report, const Evidence &evidence) {
  const nnpa::PlacementCosts &costs = evidence.probed.graph.costs;
  report.estimates = evidence.estimate.estimateEachSample();
  report.variantCount = std::max<size_t>(costs.variants.size(), 1);
  for (size_t variant = 0; variant < costs.variants.size(); ++variant)
    for (size_t unit = 0; unit < costs.units.size(); ++unit)
      if (costs.variants[variant][unit] && !costs.units[unit].isApproximate)
        report.uncheckedVariants.insert(variant);
}

} // namespace

Report checkModel(Options options, const Compiler &compile, const Listener &listener) {
  const Approximation &approximation = Approximation::of(options.build);
  Report report{.approximation = approximation,
                .model = fs::path(options.modelPath).filename(),
                .level = options.build.nnpa,
                .precision = options.build.precision,
                .placementPath = options.placementPath};
  TemporaryFolder folder;
  int builds = 0;
  auto buildAndLoad = [&](const CompileOptions &wanted) {
    std::string library = concat(folder.path, "/build", ++builds, ".so");
    listener.setActivity("compiling " + report.model);
    Compilation build = compile(wanted, library);
    if (wanted.instrument != Instrument::Nudges)
      std::ranges::for_each(build.warnings, listener.warn);
    if (wanted.nnpa == "off" && build.usesAccelerator)
      throw Failure("the model is written in the accelerator's own ops, so there is no CPU build "
                    "to compare it with");
    return std::pair(std::optional(loadAndRemove(library, options)), PlacedGraph(std::move(build)));
  };

  auto [reference, referenceGraph] = buildAndLoad(referenceFor(options.build, Instrument::NodeIds));
  report.gates = resolveThresholds(options, reference->outputs, referenceGraph.hiddenStates);
  listener.setActivity(concat("running ", approximation.whereExact));
  std::vector<Sample> samples = readSamples(*reference, options.inputs, folder.path, listener);
  for (const Sample &sample : samples) {
    report.samples.push_back(sample.name);
    options.build.calls.push_back(sample.rows.shapesOfCall);
  }
  report.calls = countCalls(samples);
  skipHiddenStates(report, options, *reference, samples);
  if (approximation.isAccelerator())
    reference.reset();

  if (quantizesDynamically(referenceGraph)) {
    Session nudged = *buildAndLoad(referenceFor(options.build, Instrument::Nudges)).first;
    listener.setActivity("measuring the model's noise");
    report.noise = measureNoise(nudged, samples, report.gates);
  }
  Gates gates = allowForNoise(report.gates, report.noise);

  Outcome outcome;
  {
    Session checked = *buildAndLoad(options.build).first;
    listener.setActivity(approximation.isAccelerator() ? "running on the simulator"
                                                       : "running in 16 bits");
    outcome = judge(checked, samples, gates);
    findViolatingRow(outcome, checked, samples);
    if (reference && !outcome.stop)
      report.timing = timeSideBySide(checked, *reference, samples);
  }
  report.outcome = rejudge(outcome, report.gates);
  report.isWithinNoise = outcome.passed() && !report.outcome.passed();
  if (gates.maxFlips && report.outcome.passed() && !hasDecisions(outcome))
    throw UsageFailure("--max-flips needs decisions to count: give --threshold");

  listener.setActivity("measuring each node");
  ProbedModel probed(options, compile, folder.path + "/probed.so");
  probed.countsRangeViolations = outcome.stop.has_value();
  std::vector<NodeFigures> figures = probed.measure(probed.graph.placement(), samples);
  listener.setActivity("estimating costs");
  CostEstimate estimate(options.build, compile, probed.graph, samples, figures);
  Evidence evidence{options, approximation, gates,   reference, samples,
                    outcome, probed,        figures, estimate,  report.timing};
  describeNodes(report, evidence);
  describeVariants(report, evidence);
  if (!outcome.passed())
    listener.setActivity("finding the node at fault");
  report.fault = findFault(evidence);

  if (!options.placementPath.empty())
    report.repair = repair(evidence, compile, listener, folder.path);
  if (report.approximateShare < gates.minOffload.value_or(0))
    report.outcome.failures.push_back(concat(spellShare(report.approximateShare),
                                             " of flops are offloaded, below ",
                                             100 * *gates.minOffload, '%'));
  return report;
}

} // namespace stickle::check
