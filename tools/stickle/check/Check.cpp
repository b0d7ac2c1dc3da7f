// `stickle check`. The verdict compares two real builds, one for the CPU and one for the simulator.
// A third build, with probes, explains the verdict node by node and guides the repair.
#include "tools/stickle/Compile.h"
#include "tools/stickle/Description.h"
#include "tools/stickle/Elements.h"
#include "tools/stickle/ElfFile.h"
#include "tools/stickle/Files.h"
#include "tools/stickle/check/Report.h"
#include "tools/stickle/check/Wording.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <unistd.h>

namespace stickle::cli {
namespace check {
namespace {

namespace fs = std::filesystem;

/// Placement depends on the level alone, so this machine can stand in for any target.
Arguments simulateHere(Arguments arguments) {
  CompileOptions &options = arguments.compile;
  if (options.nnpa.empty() && (options.target == "z16" || options.target == "z17"))
    options.nnpa = options.target;
  if (options.nnpa.empty() || options.nnpa == "off")
    throw Failure("check needs an accelerator to check: --nnpa z16 or --nnpa z17", kBadUsage);
  options.target = "native";
  // Falling back would hide the very faults that are looked for.
  options.nnpaFallback = false;
  arguments.simulate = true;
  return arguments;
}

const char *findObstacleToWriting(const fs::path &path) {
  fs::path folder = fs::absolute(path).parent_path();
  if (fs::is_directory(path))
    return "it is a folder";
  if (!fs::is_directory(folder))
    return "there is no such folder";
  // What exists may be a device, in a folder that is not the user's.
  return path == "-" || fs::exists(path) || access(folder.c_str(), W_OK) == 0 ? nullptr
                                                                              : strerror(errno);
}

/// Refuses now what would otherwise lose a long search, or one of the user's files.
void vetDestinations(const Arguments &arguments) {
  const CheckOptions &options = arguments.check;
  if (!options.html.empty() && fs::weakly_canonical(fs::absolute(options.html)) ==
                                   fs::weakly_canonical(fs::current_path() / options.savePlacement))
    throw Failure("--html and --save-placement name the same file", kBadUsage);
  // A saved placement keeps the rules of the given one, so it may take that file's place.
  Arguments replacingPlacement = arguments;
  replacingPlacement.compile.placement = "auto";
  for (const std::string &path : {options.savePlacement, options.html}) {
    if (path.empty())
      continue;
    if (const char *obstacle = findObstacleToWriting(path))
      throw Failure(concat("cannot write '", path, "': ", obstacle));
    requireNotAnInput(path == options.html ? arguments : replacingPlacement, path);
  }
}

/// Each of `settings` is T, for all floating-point outputs, or OUTPUT=T.
std::map<std::string, double> readThresholds(const std::vector<std::string> &settings,
                                             std::span<const stickle_tensor_info> outputs) {
  std::vector<std::string> names;
  for (const stickle_tensor_info &output : outputs)
    names.emplace_back(output.name);
  std::map<std::string, double> thresholds;
  for (const std::string &setting : settings) {
    size_t equals = setting.rfind('=');
    double threshold = 0;
    const char *text = setting.c_str();
    auto [end, error] = std::from_chars(text + (equals + 1), text + setting.size(), threshold);
    if (error != std::errc() || *end || !std::isfinite(threshold))
      throw Failure(concat("--threshold: '", setting, "' is not of the form T or OUTPUT=T"),
                    kBadUsage);
    if (equals == std::string::npos) {
      for (const stickle_tensor_info &output : outputs)
        if (isFloat(*findElementType(output.type)))
          thresholds.try_emplace(output.name, threshold);
      if (thresholds.empty())
        throw Failure("--threshold: the model has no floating-point output; name one, as OUTPUT=T");
    } else if (std::string name = setting.substr(0, equals); std::ranges::count(names, name)) {
      thresholds[name] = threshold;
    } else {
      throw Failure(
          concat("--threshold: the model has no output '", name, "'", suggest(name, names)));
    }
  }
  return thresholds;
}

Model buildForCpu(Arguments arguments) {
  CompileOptions &options = arguments.compile;
  options = {.nnpa = "off", .dims = options.dims, .shapes = options.shapes};
  Model model(arguments);
  if (usesAccelerator(model.description()))
    throw Failure("the model is written in the accelerator's own ops, so there is no CPU build to "
                  "compare it with");
  return model;
}

void describeNodes(Report &report, const Evidence &evidence) {
  const Plan &plan = evidence.probed.plan;
  const Estimate &estimate = evidence.estimate;
  Placement placement = plan.placement();
  std::vector<Time> times = estimate.timesOf(placement);
  std::vector<std::string> remedies = estimate.findRemedies();
  for (size_t index = 0; index < plan.nodes.size(); ++index) {
    NodeReport node{plan.nodes[index], evidence.figures[index], times[index], {}, remedies[index]};
    node.flops = estimate.flops[index];
    if (node.unit && plan.leads[*node.unit] != index)
      node.mergedInto = plan.nodes[*plan.leads[*node.unit]].id;
    report.nodes.push_back(std::move(node));
  }
  for (std::optional<size_t> lead : plan.leads)
    if (lead)
      report.order.push_back(*lead);
  report.offloadedShare = estimate.offloadedShare(placement);
  report.time = estimate.totalOf(placement);
  report.timeOnCpuAlone = estimate.totalOf(Placement(placement.size()));
}

Report examine(const Arguments &arguments) {
  const CheckOptions &options = arguments.check;
  Report report{.model = fs::path(arguments.model).filename(),
                .level = arguments.compile.nnpa,
                .gates = {arguments.maxRelativeError.value_or(Gates().maxRelativeError),
                          options.maxAbsoluteError, options.minOffload, options.maxFlips},
                .placementPath = options.savePlacement};
  TemporaryFolder folder;
  std::vector<Sample> samples = [&] {
    Model onCpu = buildForCpu(arguments);
    report.gates.thresholds = readThresholds(options.thresholds, onCpu.outputs());
    Progress progress("running on the CPU");
    return readSamples(onCpu, arguments.inputs, folder.path);
  }();
  for (const Sample &sample : samples)
    report.samples.push_back(sample.name);
  Outcome outcome = [&] {
    Model simulated(arguments);
    Progress progress("running on the simulator");
    return judge(simulated, samples, report.gates);
  }();
  auto decides = [](const OutputFigures &output) { return output.decisions > 0; };
  if (options.maxFlips && outcome.passed() && std::ranges::none_of(outcome.outputs, decides))
    throw Failure("--max-flips needs decisions to count: give --threshold", kBadUsage);

  std::optional<Progress> progress("measuring each node");
  ProbedModel probed(arguments, folder.path + "/probed.so");
  probed.countsRangeViolations = outcome.stop.has_value();
  std::vector<NodeFigures> figures = probed.measure(probed.plan.placement(), samples);
  Estimate estimate(arguments, probed.plan, samples, figures);
  Evidence evidence{arguments, report.gates, samples, outcome, probed, figures, estimate};
  describeNodes(report, evidence);
  report.fault = findFault(probed, outcome, figures, samples, report.gates);
  progress.reset();

  if (!options.savePlacement.empty())
    report.repair = repair(evidence, folder.path);
  report.outcome = outcome;
  if (report.offloadedShare < options.minOffload.value_or(0))
    report.outcome.failures.push_back(concat(spellShare(report.offloadedShare),
                                             " of flops are offloaded, below ",
                                             100 * *options.minOffload, '%'));
  return report;
}

void print(const Report &report, const Arguments &arguments) {
  if (arguments.json)
    std::cout << formatJson(report);
  else
    printText(report);
  std::cout.flush();
}

/// Comes before the report, which speaks of the file as saved.
void savePlacement(Report &report, const Arguments &arguments) {
  if (!report.repair->outcome.passed())
    return printWarning("no placement passes, so none is saved");
  try {
    writeFile(report.placementPath, report.repair->file);
  } catch (const Failure &) {
    report.repair.reset();
    print(report, arguments);
    throw;
  }
}

} // namespace
} // namespace check

void checkCommand(const Arguments &arguments) {
  if (isElfFile(arguments.model))
    throw Failure(concat("'", arguments.model, "' is compiled already, but check needs the model"));
  check::vetDestinations(arguments);
  check::Report report = check::examine(check::simulateHere(arguments));

  if (report.repair)
    check::savePlacement(report, arguments);
  check::print(report, arguments);
  if (!arguments.check.html.empty())
    writeFile(arguments.check.html, formatHtml(report));
  if (!report.outcome.passed())
    throw Failure("the model fails the check", kFailedCheck);
}

} // namespace stickle::cli
