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
  /// Why it is approximate or not, without its own times.
  std::string sharedReason;
};

struct Report {
  const Approximation &approximation;
  std::string model, level, precision;
  std::vector<std::string> samples;
  /// Of all samples together.
  int64_t calls = 0;
  /// For each sample.
  std::vector<SampleEstimate> estimates;
  size_t variantCount = 1;
  /// Those that offload a node which no sample has seen offloaded.
  std::set<size_t> uncheckedVariants;
  Gates gates;
  /// The hidden states that `--max-flips` or a bare `--threshold` passes over.
  std::vector<std::string> skippedOutputs;
  /// Its failures include that of `--min-offload`.
  Outcome outcome;
  /// With flops at the samples' sizes.
  std::vector<NodeReport> nodes;
  /// The nodes that compute, in the order in which they run.
  std::vector<size_t> order;
  std::optional<Fault> fault;
  /// Empty unless the model quantizes dynamically.
  Movements noise;
  /// Whether gates on errors or flips fail, but only by what the noise explains.
  bool isWithinNoise = false;
  double approximateShare = 0;
  /// Estimated for the accelerator.
  Time time, timeOnCpuAlone;
  /// Measured for 16 bits, unless a call failed.
  std::optional<Timing> timing;
  std::optional<Repair> repair;
  std::string placementPath;

  /// "cpu" or "nnpa"; "f32" or "16bit".
  const char *describeWay(const Node &node) const {
    return node.isApproximate ? approximation.approximate : approximation.exact;
  }

  // Sentences that the text and the page share.
  std::string describeSubject() const;
  std::string describeFlip(const OutputFigures &output, const Flip &flip) const;
  /// One for the nodes of each operator that are exact for one reason. The heaviest come
  /// first, down to a hundredth of the flops unless `--min-offload` fails.
  std::vector<std::string> describeExactGroups() const;
  /// What is amiss although no gate fails for it.
  std::vector<std::string> listWarnings() const;
  std::vector<std::string> describeVariants() const;
  std::vector<std::string> describeNoise() const;
  std::vector<std::string> describeTime() const;
  std::vector<std::string> describeRepair() const;
  /// A heading, and then a row for each output, those that fail first.
  std::vector<std::vector<std::string>> tabulateOutputs() const;
};

std::string formatText(const Report &report);
std::string formatJson(const Report &report);
std::string formatHtml(const Report &report);

} // namespace stickle::check
