// A build that shows each node's results, and runs any placement that approximates less than the
// user's without being compiled again. Its nodes are not merged, so it rounds a little more often
// than the real build: it explains and predicts, and only a real build gives a verdict.
#pragma once

#include "lib/check/Outcome.h"
#include "lib/check/PlacedGraph.h"

#include <cmath>

namespace stickle::check {

/// Errors are relative L2 errors of the node's results, in the worst sample, or NaN if unknown.
struct NodeFigures {
  /// With exact operands, with the node itself exact, and with neither.
  double ownError = NAN, inheritedError = NAN, error = NAN;
  /// The range of the exact, finite results; empty if the node gave none.
  double least = INFINITY, most = -INFINITY;
  /// On the accelerator: operands past DLFLOAT16's range, and operands and results that it turns to
  /// zero.
  int64_t saturated = 0, underflowed = 0;
  /// The most that one tensor loses so: of an operand's nonzero elements, and of a result's norm.
  double underflowedShare = 0, underflowedNorm = 0;
  /// Whether, even when it is exact, it reads or gives NaN, or gives an infinity.
  bool meetsNan = false, givesInfinity = false;
  /// Whether it has a range violation, even with exact operands.
  bool violatesRange = false;
  /// In a loop or a branch, how often it ran.
  int64_t runs = 0;

  bool hasRange() const { return least <= most; }
  double largestMagnitude() const { return hasRange() ? std::max(-least, most) : 0; }
};

class ProbedModel {
public:
  ProbedModel(const Options &options, const Compiler &compile, const std::string &library);

  Outcome judge(const Placement &placement, Samples samples, const Gates &gates) const;
  /// For each node. A node with a range violation hands on the CPU's result.
  std::vector<NodeFigures> measure(const Placement &placement, Samples samples) const;

  const PlacedGraph graph;
  /// False where the real build has none, since merging nodes avoids them.
  bool countsRangeViolations = true;

private:
  Session model;
};

} // namespace stickle::check
