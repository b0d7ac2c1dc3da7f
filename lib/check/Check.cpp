// The verdict compares two real builds, one for the CPU and one for the simulator. A third build,
// with probes, explains the verdict node by node and guides the repair.
#include "lib/check/Check.h"

#include "lib/check/Wording.h"
#include "lib/support/TemporaryPath.h"

#include <algorithm>
#include <filesystem>

namespace stickle::check {
namespace {

namespace fs = std::filesystem;

/// The gates, with a threshold for each output that is to have one.
Gates resolveThresholds(const Options &options, std::span<const stickle_tensor_info> outputs) {
  Gates gates = options.gates;
  std::vector<std::string> names;
  for (const stickle_tensor_info &output : outputs) {
    names.emplace_back(output.name);
    if (options.defaultThreshold && findElementType(output.type)->isFloat())
      gates.thresholds.try_emplace(output.name, *options.defaultThreshold);
  }
  if (options.defaultThreshold && gates.thresholds.empty())
    throw Failure("--threshold: the model has no floating-point output; name one, as OUTPUT=T");
  for (const auto &[name, threshold] : gates.thresholds)
    if (!std::ranges::count(names, name))
      throw Failure("--threshold: the model has no output '", name, "'", suggest(name, names));
  return gates;
}

void describeNodes(Report &report, const Evidence &evidence) {
  const PlacedGraph &graph = evidence.probed.graph;
  const CostEstimate &estimate = evidence.estimate;
  Placement placement = graph.placement();
  std::vector<Time> times = estimate.timesOf(placement);
  std::vector<std::string> remedies = estimate.findRemedies();
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    NodeReport node{graph.nodes[index], evidence.figures[index], times[index], {}, remedies[index]};
    node.flops = estimate.flops[index];
    node.sharedReason = node.reason;
    if (node.unit && !graph.costs.units[*node.unit].verdict.empty())
      node.sharedReason = graph.costs.units[*node.unit].verdict;
    if (node.unit && graph.leads[*node.unit] != index)
      node.mergedInto = graph.nodes[*graph.leads[*node.unit]].id;
    report.nodes.push_back(std::move(node));
  }
  for (std::optional<size_t> lead : graph.leads)
    if (lead)
      report.order.push_back(*lead);
  report.offloadedShare = estimate.offloadedShare(placement);
  report.time = estimate.totalOf(placement);
  report.timeOnCpuAlone = estimate.totalOf(Placement(placement.size()));
}

} // namespace

Report checkModel(const Options &options, const Compiler &compile, const Listener &listener) {
  Report report{.model = fs::path(options.modelPath).filename(),
                .level = options.build.nnpa,
                .placementPath = options.placementPath};
  TemporaryFolder folder;
  auto buildAndLoad = [&](const BuildOptions &wanted) {
    std::string library = concat(folder.path, '/', wanted.nnpa, ".so");
    listener.setActivity("compiling " + report.model);
    Build build = compile(wanted, library);
    listener.setActivity("");
    for (const std::string &warning : build.warnings)
      listener.warn(warning);
    if (wanted.nnpa == "off" && build.usesAccelerator)
      throw Failure("the model is written in the accelerator's own ops, so there is no CPU build "
                    "to compare it with");
    return loadAndRemove(library, options);
  };

  std::vector<Sample> samples = [&] {
    Session onCpu = buildAndLoad({.nnpa = "off",
                                  .dims = options.build.dims,
                                  .shapes = options.build.shapes,
                                  .accepted = options.build.accepted});
    report.gates = resolveThresholds(options, onCpu.outputs);
    listener.setActivity("running on the CPU");
    return readSamples(onCpu, options.inputs, folder.path);
  }();
  for (const Sample &sample : samples)
    report.samples.push_back(sample.name);
  const Gates &gates = report.gates;
  Outcome outcome = [&] {
    Session simulated = buildAndLoad(options.build);
    listener.setActivity("running on the simulator");
    return judge(simulated, samples, gates);
  }();
  auto decides = [](const OutputFigures &output) { return output.decisions > 0; };
  if (gates.maxFlips && outcome.passed() && std::ranges::none_of(outcome.outputs, decides))
    throw UsageFailure("--max-flips needs decisions to count: give --threshold");

  listener.setActivity("measuring each node");
  ProbedModel probed(options, compile, folder.path + "/probed.so");
  probed.countsRangeViolations = outcome.stop.has_value();
  std::vector<NodeFigures> figures = probed.measure(probed.graph.placement(), samples);
  CostEstimate estimate(options.build, compile, probed.graph, samples, figures);
  Evidence evidence{options, gates, samples, outcome, probed, figures, estimate};
  describeNodes(report, evidence);
  report.fault = findFault(evidence);
  listener.setActivity("");

  if (!options.placementPath.empty())
    report.repair = repair(evidence, compile, listener, folder.path);
  report.outcome = outcome;
  if (report.offloadedShare < gates.minOffload.value_or(0))
    report.outcome.failures.push_back(concat(spellShare(report.offloadedShare),
                                             " of flops are offloaded, below ",
                                             100 * *gates.minOffload, '%'));
  return report;
}

} // namespace stickle::check
