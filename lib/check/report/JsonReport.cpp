// The report for programs. docs/check.md lists its keys, which are public.
#include "lib/check/report/Report.h"

#include <nlohmann/json.hpp>

namespace stickle::check {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

template <typename Value> Json orNull(const std::optional<Value> &value) {
  return value ? Json(*value) : Json();
}

/// JSON has no infinity, and null would slip through a reader's comparison, or break it. NaN, which
/// stands for unknown, does become null.
Json number(double value) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  return std::isinf(value) ? std::copysign(kLargest, value) : value;
}

/// A figure that only a check of the accelerator has.
Json ifAccelerator(const Report &report, const Json &value) {
  return report.approximation.isAccelerator() ? value : Json();
}

Json describeEstimate(const Report &report, const Time &time) {
  return ifAccelerator(report, {{"total", time.totalNanoseconds() / 1e6},
                                {"nnpa", time.acceleratorNanoseconds / 1e6},
                                {"cpu", time.cpuNanoseconds / 1e6},
                                {"conversions", time.conversionNanoseconds / 1e6}});
}

Json describeMeasurement(const Timing::Pair &times) {
  return {{"total", times.nanoseconds / 1e6}, {"f32", times.referenceNanoseconds / 1e6}};
}

/// The shares and the times, which the model and its repair both have.
Json describeWork(const Report &report, double share, const Time &time,
                  const std::optional<Timing> &timing) {
  bool isAccelerator = report.approximation.isAccelerator();
  return {{"offloaded", isAccelerator ? share : 0},
          {"sixteen_bit", isAccelerator ? 0 : share},
          {"estimated_ms", describeEstimate(report, time)},
          {"measured_ms", timing ? describeMeasurement(timing->call) : Json()}};
}

Json describeOutputs(const Report &report, const Outcome &outcome) {
  Json outputs = Json::array();
  for (const OutputFigures &output : outcome.outputs) {
    Json flipped = Json::array();
    for (const Flip &flip : output.listedFlips)
      flipped.push_back({{"sample", flip.sample},
                         {"row", orNull(flip.row)},
                         {"index", flip.index},
                         {"expected", number(flip.expected)},
                         {"actual", number(flip.actual)},
                         {"cpu", ifAccelerator(report, number(flip.expected))},
                         {"nnpa", ifAccelerator(report, number(flip.actual))}});
    outputs.push_back(
        {{"name", output.name},
         {"passed", output.passed},
         {"relative_error", number(output.relativeError)},
         {"absolute_error", number(output.absoluteError)},
         {"cosine", output.cosine},
         {"top1_agreement", output.rows ? Json(1. * output.agreeingRows / output.rows) : Json()},
         {"decisions", output.decisions},
         {"flips", output.flips},
         {"flipped", flipped}});
  }
  return outputs;
}

Json describeNode(const Report &report, const NodeReport &node) {
  const NodeFigures &figures = node.figures;
  return {{"id", node.id},
          {"name", node.name},
          {"op", node.op},
          {"device", node.isOffloaded ? "nnpa" : "cpu"},
          {"reason", node.reason},
          {"precision", node.precision},
          {"precision_reason", node.precisionReason},
          {"remedy", node.remedy.empty() ? Json() : Json(node.remedy)},
          {"flops", node.flops},
          {"merged_into", orNull(node.mergedInto)},
          {"min", figures.hasRange() ? Json(figures.least) : Json()},
          {"max", figures.hasRange() ? Json(figures.most) : Json()},
          {"saturated", ifAccelerator(report, figures.saturated)},
          {"underflowed", ifAccelerator(report, figures.underflowed)},
          {"range_violation", figures.violatesRange},
          {"own_error", number(figures.ownError)},
          {"inherited_error", number(figures.inheritedError)},
          {"error", number(figures.error)},
          {"estimated_ms", describeEstimate(report, node.time)},
          {"measured_ms",
           report.timing ? describeMeasurement(report.timing->ofNode(node.id)) : Json()}};
}

Json describeFault(const Report &report) {
  if (!report.fault)
    return {};
  const NodeReport &node = report.nodes[report.fault->node];
  return {{"id", node.id},
          {"name", node.name},
          {"op", node.op},
          {"cause", report.fault->cause},
          {"explanation", report.fault->explanation}};
}

Json describeStop(const std::optional<Stop> &stop) {
  return stop ? Json{{"sample", stop->sample}, {"row", orNull(stop->row)}} : Json();
}

Json describeSamples(const Report &report) {
  Json samples = Json::array();
  for (const SampleEstimate &sample : report.estimates)
    samples.push_back({{"variant", sample.variant},
                       {"offloaded", sample.approximateShare},
                       {"estimated_ms", describeEstimate(report, sample.time)},
                       {"estimated_cpu_only_ms", sample.timeOnCpuAlone.totalNanoseconds() / 1e6}});
  return ifAccelerator(report, samples);
}

Json describeNoise(const Report &report) {
  if (report.noise.empty())
    return {};
  Json outputs = Json::array();
  for (const auto &[name, most] : report.noise)
    outputs.push_back({{"name", name},
                       {"relative_error", number(most.relativeError)},
                       {"absolute_error", number(most.absoluteError)},
                       {"flips", most.flips}});
  std::string explanation;
  for (const std::string &sentence : report.describeNoise())
    explanation += (explanation.empty() ? "" : " ") + sentence;
  return {{"explains_failures", report.isWithinNoise},
          {"explanation", explanation},
          {"outputs", outputs}};
}

Json describeRepair(const Report &report) {
  if (!report.repair || !report.repair->isFound)
    return {};
  Json moved = Json::array();
  for (size_t node : report.repair->moved)
    moved.push_back({{"id", report.nodes[node].id}, {"name", report.nodes[node].name}});
  const Repair &repair = *report.repair;
  Json described = {{"moved", moved},
                    {"passed", repair.outcome.passed()},
                    {"outputs", describeOutputs(report, repair.outcome)}};
  described.update(describeWork(report, repair.approximateShare, repair.time, repair.timing));
  return described;
}

} // namespace

std::string formatJson(const Report &report) {
  Json nodes = Json::array();
  for (const NodeReport &node : report.nodes)
    nodes.push_back(describeNode(report, node));
  Json all = {{"version", kFormatVersion},
              {"passed", report.outcome.passed()},
              {"failures", report.outcome.failures},
              {"warnings", report.listWarnings()},
              {"stop", describeStop(report.outcome.stop)},
              {"fault", describeFault(report)},
              {"noise", describeNoise(report)},
              {"nnpa", report.level},
              {"precision", report.precision},
              {"samples", report.samples},
              {"calls", report.calls},
              {"variant_count", report.variantCount},
              {"by_sample", describeSamples(report)},
              {"outputs", describeOutputs(report, report.outcome)}};
  all.update(describeWork(report, report.approximateShare, report.time, report.timing));
  all["estimated_cpu_only_ms"] =
      ifAccelerator(report, report.timeOnCpuAlone.totalNanoseconds() / 1e6);
  all["repair"] = describeRepair(report);
  all["nodes"] = nodes;
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

} // namespace stickle::check
