#include "lib/check/report/Report.h"

#include "lib/check/Wording.h"

#include <iomanip>
#include <ranges>

namespace stickle::check {

std::vector<std::string> Report::describeCpuGroups() const {
  std::map<std::array<std::string, 3>, std::vector<const NodeReport *>> alike;
  double allFlops = 0;
  for (const NodeReport &node : nodes) {
    allFlops += node.flops;
    if (!node.remedy.empty())
      alike[{node.op, node.sharedReason, node.remedy}].push_back(&node);
  }
  double leastShare = offloadedShare < gates.minOffload.value_or(0) ? 0 : 0.01;
  std::multimap<double, std::string, std::greater<>> byShare;
  for (const auto &[key, members] : alike) {
    const auto &[op, reason, remedy] = key;
    double share = 0;
    for (const NodeReport *node : members)
      share += node->flops / allFlops;
    std::string subject =
        members.size() == 1 ? members[0]->label() : counted(members.size(), op + " node");
    if (share >= leastShare)
      byShare.emplace(share, concat(spellShare(share), " in ", subject, ", as ", reason,
                                    ". To move: ", remedy, '.'));
  }
  auto sentences = std::views::values(byShare);
  return {sentences.begin(), sentences.end()};
}

std::string Report::describeSubject() const {
  return concat(model, " on a simulated ", level, ", with ", counted(samples.size(), "sample"));
}

std::string Report::describeFlip(const OutputFigures &output, const Flip &flip) const {
  bool isClass = !output.holdsLabels && !gates.thresholds.contains(output.name);
  auto spell = [&](double value) {
    return concat(isClass ? "class " : "",
                  std::setprecision(isClass || output.holdsLabels ? 16 : 5), value);
  };
  return concat(samples[flip.sample], ": ", output.name, '[', join(flip.index), "] goes from ",
                spell(flip.onCpu), " to ", spell(flip.onAccelerator));
}

std::vector<std::string> Report::describeTime() const {
  return {concat("The cost model estimates ", spellTime(time.totalNanoseconds()), " a call on a ",
                 level, ", against ", spellTime(timeOnCpuAlone.totalNanoseconds()),
                 " on one of its cores alone."),
          concat("The accelerator takes ", spellTime(time.acceleratorNanoseconds),
                 " of that, the CPU ", spellTime(time.cpuNanoseconds), " and conversions ",
                 spellTime(time.conversionNanoseconds), '.')};
}

std::vector<std::string> Report::describeRepair() const {
  if (!repair)
    return {};
  if (!repair->outcome.passed())
    return {concat("No placement is saved: even on the CPU, ", repair->outcome.failures[0], '.')};
  std::vector<std::string> sentences{
      concat("Saved ", placementPath, ", which moves ", counted(repair->moved.size(), "node"),
             " to the CPU."),
      concat("Verified by running: relative error ",
             spellError(repair->outcome.largestRelativeError()), ", ",
             spellShare(repair->offloadedShare), " of flops offloaded, an estimated ",
             spellTime(repair->time.totalNanoseconds()), " a call.")};
  if (repair->offloadedShare < gates.minOffload.value_or(0))
    sentences.emplace_back("That share is below --min-offload.");
  return sentences;
}

std::vector<std::vector<std::string>> Report::tabulateOutputs() const {
  std::vector<std::vector<std::string>> rows{
      {"output", "relative error", "largest error", "cosine", "top-1", "flips", ""}};
  for (bool passed : {false, true})
    for (const OutputFigures &output : outcome.outputs)
      if (output.passed == passed)
        rows.push_back({output.name, spellError(output.relativeError),
                        spellError(output.absoluteError),
                        concat(std::fixed, std::setprecision(6), output.cosine),
                        output.rows ? spellShare(1. * output.agreeingRows / output.rows) : "-",
                        output.decisions ? concat(output.flips, " of ", output.decisions) : "-",
                        output.passed ? "pass" : "FAIL"});
  return rows;
}

} // namespace stickle::check
