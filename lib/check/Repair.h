// Searches for a placement under which a model passes, and proves it with a real build.
#pragma once

#include "lib/check/Fault.h"

namespace stickle::check {

struct Repair {
  /// The placement file's text.
  std::string file;
  /// The nodes that it makes exact, without those that were merged into them.
  std::vector<size_t> moved;
  /// Of a real build with that file, under the user's own gates.
  Outcome outcome;
  /// Whether it passes or is within the noise. If not, it does not with every node exact either.
  bool isFound = false;
  double approximateShare = 0;
  /// Estimated for the accelerator, and measured for 16 bits.
  Time time;
  std::optional<Timing> timing;
};

/// Works in `folder`.
Repair repair(const Evidence &evidence, const Compiler &compile, const Listener &listener,
              const std::string &folder);

} // namespace stickle::check
