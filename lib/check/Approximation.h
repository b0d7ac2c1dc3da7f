// The two ways of trading exactness for speed that can be checked. Each node either is approximate
// in that way or is exact, and the check treats both ways alike but for their words and their
// times.
#pragma once

#include "lib/support/Compilation.h"

namespace stickle::check {

struct Approximation {
  /// A placement rule's key, and its values for an exact node and for an approximate one.
  const char *key, *exact, *approximate;
  /// "Even ..., it fails", and "half of the flops are ...".
  const char *whereExact, *whereApproximate;
  /// A repair "moves" two nodes "to the CPU".
  const char *repairVerb, *repairGoal;
  /// Past this error of a node's own, something other than plain rounding is at work.
  double ordinaryError;

  bool isAccelerator() const;
  static const Approximation &of(const CompileOptions &options);
};

/// Rounding two operands and a result gives about 7e-4.
inline constexpr Approximation kAccelerator{.key = "device",
                                            .exact = "cpu",
                                            .approximate = "nnpa",
                                            .whereExact = "on the CPU",
                                            .whereApproximate = "offloaded",
                                            .repairVerb = "moves",
                                            .repairGoal = "to the CPU",
                                            .ordinaryError = 5e-3};

/// A product's error is about 1e-5 times the root of its depth.
inline constexpr Approximation kSixteenBits{.key = "precision",
                                            .exact = "f32",
                                            .approximate = "16bit",
                                            .whereExact = "in f32",
                                            .whereApproximate = "in 16 bits",
                                            .repairVerb = "holds",
                                            .repairGoal = "at f32",
                                            .ordinaryError = 2e-3};

inline bool Approximation::isAccelerator() const { return this == &kAccelerator; }

inline const Approximation &Approximation::of(const CompileOptions &options) {
  return options.precision == kSixteenBits.approximate ? kSixteenBits : kAccelerator;
}

} // namespace stickle::check
