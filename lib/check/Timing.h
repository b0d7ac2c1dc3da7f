// Measures a build's time for one call on this machine, beside that of the reference build.
#pragma once

#include "lib/check/Samples.h"

#include <map>

namespace stickle::check {

/// Times are medians of several calls, as the mean over some of the samples.
struct Timing {
  struct Pair {
    double nanoseconds = 0, referenceNanoseconds = 0;

    double savedNanoseconds() const { return referenceNanoseconds - nanoseconds; }
    double speedup() const { return referenceNanoseconds / nanoseconds; }
  };

  Pair call;
  /// By id. A kernel that computes several nodes is charged to the first.
  std::map<unsigned, Pair> nodes;
  /// By id, in the checked build: the best time instead of the median.
  std::map<unsigned, double> bestNanoseconds;

  Pair ofNode(unsigned id) const { return nodes.contains(id) ? nodes.at(id) : Pair(); }
  /// Whether the node loses time that matters, even at its best.
  bool isSlow(unsigned id) const;
};

/// Both libraries have Instrument::NodeIds.
Timing timeSideBySide(const Session &checked, const Session &reference, Samples samples);

} // namespace stickle::check
