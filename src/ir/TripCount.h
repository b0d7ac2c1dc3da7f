// How often a loop runs its body.
#pragma once

#include "size/Size.h"

namespace stickle::nn {

/// `low < high`, between whole numbers.
struct Bound {
  Size low, high;
  /// Whether the two are compared as float32, which holds large numbers only roughly.
  bool isInFloats;
};

/// What a condition says, if it is one signed comparison of numbers that `readNumber` knows.
std::optional<Bound> readBound(Value condition,
                               function_ref<std::optional<Size>(Value)> readNumber);

/// Up to here, float32 holds every whole number.
constexpr int64_t kExactFloats = 1 << 24;

/// Exact for an `scf.for`. An `scf.while` is taken to run until one of its counters reaches a
/// bound, though something else may end it sooner. Without such a counter, it is Size::kAssumed.
Size estimateTrips(Operation *loop);

} // namespace stickle::nn
