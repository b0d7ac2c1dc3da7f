// How often a loop runs its body.
#pragma once

#include "size/Size.h"

namespace stickle::nn {

/// Exact for an `scf.for`. An `scf.while` is taken to run until one of its counters reaches a
/// bound, though something else may end it sooner. Without such a counter, it is Size::kAssumed.
Size estimateTrips(Operation *loop);

} // namespace stickle::nn
