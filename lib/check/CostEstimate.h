// A model's flops and estimated time for one call, as the mean over the samples at their own sizes.
// Only the accelerator has a cost model, so for 16 bits this counts flops alone.
#pragma once

#include "lib/check/ProbedModel.h"

namespace stickle::check {

struct Time {
  double acceleratorNanoseconds = 0, cpuNanoseconds = 0, conversionNanoseconds = 0;

  double computeNanoseconds() const { return acceleratorNanoseconds + cpuNanoseconds; }
  double totalNanoseconds() const { return computeNanoseconds() + conversionNanoseconds; }
};

class CostEstimate {
public:
  /// `figures` say how often loops and branches really ran.
  CostEstimate(const CompileOptions &build, const Compiler &compile, const PlacedGraph &graph,
               Samples samples, const std::vector<NodeFigures> &figures);

  /// For each node. A conversion is charged to the offloaded node that needs it.
  std::vector<Time> timesOf(const Placement &placement) const;
  Time totalOf(const Placement &placement) const;
  double approximateShare(const Placement &placement) const;
  /// For each node on the CPU that does arithmetic, what would let it move.
  std::vector<std::string> findRemedies() const;

  /// For each node.
  std::vector<double> flops;

private:
  /// The model with its sizes fixed to those of some samples.
  struct SizedGraph {
    CompileOptions options;
    PlacedGraph graph;
    double shareOfSamples;
    /// For each of this graph's units, the node that it is in the user's.
    std::vector<std::optional<size_t>> leads;
  };

  void correctRuns(const std::vector<NodeFigures> &figures, size_t samples);

  const Compiler &compile;
  const PlacedGraph &graph;
  std::vector<SizedGraph> sizes;
  /// For each node, how often it ran as a multiple of what the compiler assumed.
  std::vector<double> runFactors;
};

} // namespace stickle::check
