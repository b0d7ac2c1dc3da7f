// Finds the first node at fault in a model that fails its gates, and says what goes wrong there.
#pragma once

#include "lib/check/ProbedModel.h"

namespace stickle::check {

struct Fault {
  size_t node;
  /// One of the words that docs/check.md lists.
  std::string cause;
  std::string explanation;
};

/// The offloaded node that the message of a failed call names.
std::optional<size_t> findNamedNode(const PlacedGraph &graph, const Placement &placement,
                                    const std::string &message);

/// `outcome` is the real build's, and `figures` are for its placement.
std::optional<Fault> findFault(const ProbedModel &probed, const Outcome &outcome,
                               const std::vector<NodeFigures> &figures, Samples samples,
                               const Gates &gates);

} // namespace stickle::check
