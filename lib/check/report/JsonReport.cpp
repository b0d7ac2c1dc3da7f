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

Json describeTime(const Time &time) {
  return {{"total", time.totalNanoseconds() / 1e6},
          {"nnpa", time.acceleratorNanoseconds / 1e6},
          {"cpu", time.cpuNanoseconds / 1e6},
          {"conversions", time.conversionNanoseconds / 1e6}};
}

Json describeOutputs(const Outcome &outcome) {
  Json outputs = Json::array();
  for (const OutputFigures &output : outcome.outputs) {
    Json flipped = Json::array();
    for (const Flip &flip : output.listedFlips)
      flipped.push_back({{"sample", flip.sample},
                         {"index", flip.index},
                         {"cpu", number(flip.onCpu)},
                         {"nnpa", number(flip.onAccelerator)}});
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

Json describeNode(const NodeReport &node) {
  const NodeFigures &figures = node.figures;
  return {{"id", node.id},
          {"name", node.name},
          {"op", node.op},
          {"device", node.isOffloaded ? "nnpa" : "cpu"},
          {"reason", node.reason},
          {"remedy", node.remedy.empty() ? Json() : Json(node.remedy)},
          {"flops", node.flops},
          {"merged_into", orNull(node.mergedInto)},
          {"min", figures.hasRange() ? Json(figures.least) : Json()},
          {"max", figures.hasRange() ? Json(figures.most) : Json()},
          {"saturated", figures.saturated},
          {"underflowed", figures.underflowed},
          {"range_violation", figures.violatesRange},
          {"own_error", number(figures.ownError)},
          {"inherited_error", number(figures.inheritedError)},
          {"error", number(figures.error)},
          {"estimated_ms", describeTime(node.time)}};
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

Json describeRepair(const Report &report) {
  if (!report.repair || !report.repair->outcome.passed())
    return {};
  Json moved = Json::array();
  for (size_t node : report.repair->moved)
    moved.push_back({{"id", report.nodes[node].id}, {"name", report.nodes[node].name}});
  return {{"moved", moved},
          {"outputs", describeOutputs(report.repair->outcome)},
          {"offloaded", report.repair->offloadedShare},
          {"estimated_ms", describeTime(report.repair->time)}};
}

} // namespace

std::string formatJson(const Report &report) {
  Json nodes = Json::array();
  for (const NodeReport &node : report.nodes)
    nodes.push_back(describeNode(node));
  Json all = {{"version", kFormatVersion},
              {"passed", report.outcome.passed()},
              {"failures", report.outcome.failures},
              {"fault", describeFault(report)},
              {"nnpa", report.level},
              {"samples", report.samples},
              {"outputs", describeOutputs(report.outcome)},
              {"offloaded", report.offloadedShare},
              {"estimated_ms", describeTime(report.time)},
              {"estimated_cpu_only_ms", report.timeOnCpuAlone.totalNanoseconds() / 1e6},
              {"repair", describeRepair(report)},
              {"nodes", nodes}};
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

} // namespace stickle::check
