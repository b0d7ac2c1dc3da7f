// Searches for a placement under which a model passes, and proves it with a real build.
#pragma once

#include "lib/check/Fault.h"

namespace stickle::check {

struct Repair {
  /// The placement file's text.
  std::string file;
  /// The nodes that it takes off the accelerator, without those that were merged into them.
  std::vector<size_t> moved;
  /// Of a real build with that file. It fails only if it does with nothing offloaded.
  Outcome outcome;
  double offloadedShare = 0;
  Time time;
};

/// Works in `folder`.
Repair repair(const Evidence &evidence, const Compiler &compile, const Listener &listener,
              const std::string &folder);

} // namespace stickle::check
