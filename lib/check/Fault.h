// Finds the first node at fault in a model that fails its gates, and says what goes wrong there.
#pragma once

#include "lib/check/CostEstimate.h"

namespace stickle::check {

/// What the check has learned about the model as it was given.
struct Evidence {
  const Options &options;
  const Gates &gates;
  Samples samples;
  /// Of the real build.
  const Outcome &outcome;
  const ProbedModel &probed;
  const std::vector<NodeFigures> &figures;
  const CostEstimate &estimate;
};

struct Fault {
  size_t node;
  /// One of the words that docs/check.md lists.
  std::string cause;
  std::string explanation;
};

/// The offloaded node that the message of a failed call names.
std::optional<size_t> findNamedNode(const PlacedGraph &graph, const Placement &placement,
                                    const std::string &message);

std::optional<Fault> findFault(const Evidence &evidence);

} // namespace stickle::check
