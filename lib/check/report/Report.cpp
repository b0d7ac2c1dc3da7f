#include "lib/check/report/Report.h"

#include "lib/check/Noise.h"
#include "lib/check/Wording.h"

#include <algorithm>
#include <iomanip>
#include <ranges>

namespace stickle::check {
namespace {

/// "12 ms a call, against 20 ms in f32 (1.67 times as fast)"
std::string spellTiming(const Timing::Pair &call) {
  return concat(spellTime(call.nanoseconds), " a call, against ",
                spellTime(call.referenceNanoseconds), " in f32 (", std::fixed, std::setprecision(2),
                call.speedup(), " times as fast)");
}

/// The estimates of a library and of a sample take slightly different ways.
constexpr double kMinLoss = 1.01;

/// "a.npz and 2 more samples"
std::string nameSome(const std::string &first, size_t count) {
  return count == 1 ? first : concat(first, " and ", counted(count - 1, "more sample"));
}

} // namespace

std::vector<std::string> Report::describeExactGroups() const {
  std::map<std::array<std::string, 3>, std::vector<const NodeReport *>> alike;
  double allFlops = 0;
  for (const NodeReport &node : nodes) {
    allFlops += node.flops;
    bool isProductInF32 = !node.isApproximate && !node.precisionReason.empty() && node.flops > 0;
    if (!node.remedy.empty() || isProductInF32)
      alike[{node.op, node.sharedReason, node.remedy}].push_back(&node);
  }
  double leastShare = approximateShare < gates.minOffload.value_or(0) ? 0 : 0.01;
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
                                    remedy.empty() ? "" : ". To move: ", remedy, '.'));
  }
  auto sentences = std::views::values(byShare);
  return {sentences.begin(), sentences.end()};
}

std::string Report::describeSubject() const {
  return concat(model, approximation.isAccelerator() ? " on a simulated " + level : " in 16 bits",
                ", with ", counted(samples.size(), "sample"),
                calls > std::ssize(samples) ? concat(" in ", calls, " calls") : "");
}

std::string Report::describeFlip(const OutputFigures &output, const Flip &flip) const {
  bool isClass = !output.holdsLabels && !gates.thresholds.contains(output.name);
  auto spell = [&](double value) {
    return concat(isClass ? "class " : "",
                  std::setprecision(isClass || output.holdsLabels ? 16 : 5), value);
  };
  return concat(samples[flip.sample], flip.row ? concat(", row ", *flip.row) : "", ": ",
                output.name, '[', join(flip.index), "] goes from ", spell(flip.expected), " to ",
                spell(flip.actual));
}

std::vector<std::string> Report::listWarnings() const {
  std::vector<std::string> warnings;
  if (!skippedOutputs.empty())
    warnings.push_back(
        concat(gates.thresholds.empty() ? "--max-flips" : "--threshold", " skips ",
               skippedOutputs.size() == 1 ? "an output that seems to be a hidden state: "
                                          : "outputs that seem to be hidden states: ",
               join(skippedOutputs, [](const std::string &name) { return '\'' + name + '\''; })));
  if (!approximation.isAccelerator())
    return warnings;
  auto slowdown = [](const SampleEstimate &sample) {
    return (1 + sample.time.totalNanoseconds()) / (1 + sample.timeOnCpuAlone.totalNanoseconds());
  };
  auto loses = [&](const SampleEstimate &sample) { return slowdown(sample) > kMinLoss; };
  if (size_t losing = std::ranges::count_if(estimates, loses)) {
    auto worst = std::ranges::max_element(estimates, {}, slowdown);
    warnings.push_back(
        concat("offloading loses time on ", nameSome(samples[worst - estimates.begin()], losing),
               ": an estimated ", spellTime(worst->time.totalNanoseconds()), " a call, against ",
               spellTime(worst->timeOnCpuAlone.totalNanoseconds()), " on the CPU alone"));
  }
  for (size_t variant : uncheckedVariants)
    warnings.push_back(concat("no sample takes variant ", variant,
                              ", so what it offloads is unchecked; `stickle inspect` gives the "
                              "sizes that take it"));
  return warnings;
}

std::vector<std::string> Report::describeVariants() const {
  if (variantCount == 1)
    return {};
  std::vector<std::string> sentences{
      concat("The library holds ", variantCount, " variants, and a call's sizes choose one.")};
  for (size_t variant = 0; variant < variantCount; ++variant) {
    auto first = std::ranges::find(estimates, variant, &SampleEstimate::variant);
    if (first == estimates.end())
      continue;
    size_t count = std::ranges::count(estimates, variant, &SampleEstimate::variant);
    sentences.push_back(concat("Variant ", variant, " serves ",
                               nameSome(samples[first - estimates.begin()], count),
                               count > 1 ? ". In the first, it offloads " : ". It offloads ",
                               spellShare(first->approximateShare), " of flops, in an estimated ",
                               spellTime(first->time.totalNanoseconds()), " a call."));
  }
  return sentences;
}

std::vector<std::string> Report::describeNoise() const {
  if (noise.empty())
    return {};
  const auto &[name, most] = *std::ranges::max_element(
      noise, {}, [](const auto &entry) { return entry.second.relativeError; });
  std::vector<std::string> sentences{
      concat("The model quantizes its activations, and a last bit can tip one to the next step. "
             "That moves ",
             most.relativeError == 0
                 ? "no output"
                 : concat("output '", name, "' by up to ", spellError(most.relativeError)),
             '.')};
  if (isWithinNoise)
    sentences.push_back(
        concat("The errors are at most ", kNoiseMargin,
               " times that noise, so no node is at fault, but the limits are too tight."));
  else if (fault && most.relativeError > 0)
    sentences.push_back(concat("The errors are more than ", kNoiseMargin,
                               " times that noise, so it does not explain them."));
  return sentences;
}

std::vector<std::string> Report::describeTime() const {
  if (timing && std::ranges::none_of(nodes, &Node::isApproximate))
    return {concat("No node takes 16 bits, so this is the f32 build. It takes ",
                   spellTime(timing->call.referenceNanoseconds), " a call on this machine.")};
  if (timing) {
    std::vector<std::string> sentences{
        concat("Measured on this machine: ", spellTiming(timing->call), '.')};
    auto isSlow = [&](const Node &node) { return node.isApproximate && timing->isSlow(node.id); };
    if (int64_t slow = std::ranges::count_if(nodes, isSlow); slow && !repair)
      sentences.push_back(concat("16 bits are slower in ", counted(slow, "node"),
                                 ", which --save-placement tries in f32."));
    return sentences;
  }
  if (!approximation.isAccelerator())
    return {"Nothing was timed, since a call failed."};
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
  if (!repair->isFound)
    return {concat("No placement is saved: even ", approximation.whereExact, ", ",
                   repair->outcome.failures[0], '.')};
  std::string time = repair->timing ? spellTiming(repair->timing->call)
                                    : concat("an estimated ",
                                             spellTime(repair->time.totalNanoseconds()), " a call");
  std::vector<std::string> sentences{
      concat("Saved ", placementPath, ", which ", approximation.repairVerb, ' ',
             counted(repair->moved.size(), "node"), ' ', approximation.repairGoal, '.'),
      concat("Verified by running: relative error ",
             spellError(repair->outcome.largestRelativeError()), ", ",
             spellShare(repair->approximateShare), " of flops ", approximation.whereApproximate,
             ", ", time, '.')};
  if (!repair->outcome.passed())
    sentences.emplace_back("That is within the model's noise, but still above the limits.");
  if (repair->approximateShare < gates.minOffload.value_or(0))
    sentences.emplace_back("That share is below --min-offload.");
  return sentences;
}

std::vector<std::vector<std::string>> Report::tabulateOutputs() const {
  std::vector<std::vector<std::string>> rows{
      {"output", "relative error", "largest error", "cosine", "top-1", "flips", ""}};
  constexpr int kNoiseColumn = 2;
  if (!noise.empty())
    rows[0].emplace(rows[0].begin() + kNoiseColumn, "noise");
  for (bool passed : {false, true})
    for (const OutputFigures &output : outcome.outputs) {
      if (output.passed != passed)
        continue;
      rows.push_back({output.name, spellError(output.relativeError),
                      spellError(output.absoluteError),
                      concat(std::fixed, std::setprecision(6), output.cosine),
                      output.rows ? spellShare(1. * output.agreeingRows / output.rows) : "-",
                      output.decisions ? concat(output.flips, " of ", output.decisions) : "-",
                      output.passed ? "pass" : "FAIL"});
      if (!noise.empty())
        rows.back().insert(rows.back().begin() + kNoiseColumn,
                           spellError(noise.at(output.name).relativeError));
    }
  return rows;
}

} // namespace stickle::check
