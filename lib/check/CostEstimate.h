// A model's flops and estimated time for one call, as the mean over the samples' calls, each at its
// own sizes and in its own variant.
// Only the accelerator has a cost model, so for 16 bits this counts flops alone.
#pragma once

#include "lib/check/ProbedModel.h"

namespace stickle::check {

struct Time {
  double acceleratorNanoseconds = 0, cpuNanoseconds = 0, conversionNanoseconds = 0;

  double computeNanoseconds() const { return acceleratorNanoseconds + cpuNanoseconds; }
  double totalNanoseconds() const { return computeNanoseconds() + conversionNanoseconds; }
};

/// One call of a sample, in the variant that it takes.
struct SampleEstimate {
  size_t variant;
  double approximateShare;
  Time time, timeOnCpuAlone;
};

class CostEstimate {
public:
  /// `figures` say how often loops and branches really ran.
  CostEstimate(const CompileOptions &build, const Compiler &compile, const PlacedGraph &graph,
               Samples samples, const std::vector<NodeFigures> &figures);

  /// For each node, under as much of `placement` as the variants of `build` offload. A conversion
  /// is charged to the offloaded node that needs it.
  std::vector<Time> timesOf(const PlacedGraph &build, const Placement &placement) const;
  Time totalOf(const PlacedGraph &build, const Placement &placement) const;
  double approximateShare(const PlacedGraph &build) const;
  std::vector<SampleEstimate> estimateEachSample() const;
  /// For each node on the CPU that does arithmetic, what would let it move.
  std::vector<std::string> findRemedies() const;

  /// For each node.
  std::vector<double> flops;

private:
  /// The model with its sizes fixed to those of some samples.
  struct SizedGraph {
    CompileOptions options;
    PlacedGraph graph;
    /// By their positions.
    std::vector<size_t> samples;
    double shareOfCalls;
    /// For each node of the user's graph.
    std::vector<double> flops;
    /// For each of this graph's units, the node that it is in the user's.
    std::vector<std::optional<size_t>> leads;
  };

  void correctRuns(const std::vector<NodeFigures> &figures, int64_t calls);
  /// Adds `weight` times each node's time to `times`.
  void addTimes(const SizedGraph &sized, const Placement &placement, double weight,
                std::vector<Time> &times) const;

  const Compiler &compile;
  const PlacedGraph &graph;
  std::vector<SizedGraph> sizes;
  /// For each node, how often it ran as a multiple of what the compiler assumed.
  std::vector<double> runFactors;
};

} // namespace stickle::check
