// Tells weights that were learned from weights that somebody wrote down.
//
// A sum over learned weights is rounded in its last bits however it is computed, so nothing can
// depend on those. A filter of ones, an edge detector or a causal mask gives exact zeros, whole
// numbers and signs, which models do test for. Only for the first kind is it harmless to scale the
// weights in advance, or to use Winograd's algorithm.
#pragma once

#include "Mlir.h"

namespace stickle::nn {

/// A *filter* is the weights of one sum. The last of these that describes any filter applies.
enum class WeightKind {
  Learned,
  /// All of one sign, as a blur's are. They may well be learned, but they promise a sign too.
  OneSigned,
  /// Mostly round numbers, zeros or repeats; or not finite.
  Designed,
};

/// The constant factor of a contraction, whose map is a projected permutation.
struct Weights {
  /// A tensor of f32, and its elements.
  Value tensor;
  const char *elements;
  /// The indexing maps of the weights, the other factor and the result.
  AffineMap map, dataMap, resultMap;
};

WeightKind classify(const Weights &weights);

} // namespace stickle::nn
