// Writes the file that `--placement` reads.
#pragma once

#include "tools/stickle/check/Plan.h"

namespace stickle::cli::check {

struct Rule {
  size_t node;
  bool isOffloaded;
  std::string comment;
};

/// The placement that `plan` was made with, `placement` being its flag, under `rules` that win.
std::string formatPlacementFile(const Plan &plan, const std::string &placement,
                                const std::vector<Rule> &rules);

} // namespace stickle::cli::check
