// Writes the file that `--placement` reads.
#pragma once

#include "lib/check/PlacedGraph.h"

namespace stickle::check {

struct Rule {
  size_t node;
  bool isOffloaded;
  std::string comment;
};

/// The placement that `graph` was made with, `placement` being its flag, under `rules` that win.
std::string formatPlacementFile(const PlacedGraph &graph, const std::string &placement,
                                const std::vector<Rule> &rules);

} // namespace stickle::check
