// Everything that a check found, and the three forms in which it says so.
#pragma once

#include "lib/check/Repair.h"

namespace stickle::check {

struct NodeReport : Node {
  NodeFigures figures;
  Time time;
  /// The id of the node whose figures include this one.
  std::optional<unsigned> mergedInto;
  std::string remedy;
  /// The reason without this node's own times.
  std::string sharedReason;
};

struct Report {
  std::string model, level;
  std::vector<std::string> samples;
  Gates gates;
  /// Its failures include that of `--min-offload`.
  Outcome outcome;
  /// With flops at the samples' sizes.
  std::vector<NodeReport> nodes;
  /// The nodes that compute, in the order in which they run.
  std::vector<size_t> order;
  std::optional<Fault> fault;
  double offloadedShare = 0;
  Time time, timeOnCpuAlone;
  std::optional<Repair> repair;
  std::string placementPath;

  // Sentences that the text and the page share.
  std::string describeSubject() const;
  std::string describeFlip(const OutputFigures &output, const Flip &flip) const;
  /// One for the nodes of each operator that are on the CPU for one reason. The heaviest come
  /// first, down to a hundredth of the flops unless `--min-offload` fails.
  std::vector<std::string> describeCpuGroups() const;
  std::vector<std::string> describeTime() const;
  std::vector<std::string> describeRepair() const;
  /// A heading, and then a row for each output, those that fail first.
  std::vector<std::vector<std::string>> tabulateOutputs() const;
};

std::string formatText(const Report &report);
std::string formatJson(const Report &report);
std::string formatHtml(const Report &report);

} // namespace stickle::check
