// Finds the first node at fault in a model that fails its gates, and says what goes wrong there.
#pragma once

#include "lib/check/Approximation.h"
#include "lib/check/CostEstimate.h"
#include "lib/check/Timing.h"

namespace stickle::check {

/// What the check has learned about the model as it was given.
struct Evidence {
  const Options &options;
  const Approximation &approximation;
  /// They allow for noise.
  const Gates &gates;
  /// Kept for 16 bits, to time repairs against.
  const std::optional<Session> &reference;
  Samples samples;
  /// Of the real build.
  const Outcome &outcome;
  const ProbedModel &probed;
  const std::vector<NodeFigures> &figures;
  const CostEstimate &estimate;
  /// For 16 bits, unless a call failed.
  const std::optional<Timing> &timing;
};

struct Fault {
  size_t node;
  /// One of the words that docs/check.md lists.
  std::string cause;
  std::string explanation;
};

/// The approximate node that the message of a failed call names.
std::optional<size_t> findNamedNode(const PlacedGraph &graph, const Placement &placement,
                                    const std::string &message);

std::optional<Fault> findFault(const Evidence &evidence);

} // namespace stickle::check
