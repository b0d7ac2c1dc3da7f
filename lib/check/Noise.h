// How far a dynamically quantized model's outputs move by themselves. A last bit can round an
// activation to the next of its 256 steps, which tips others in the next layer, until the outputs
// differ by about the error of quantizing. Any change starts that, so no node is to blame for it.
#pragma once

#include "lib/check/Outcome.h"
#include "lib/check/PlacedGraph.h"

namespace stickle::check {

/// An error is within the noise if it is at most this many times the largest movement that was
/// seen.
constexpr int kNoiseMargin = 2;

bool quantizesDynamically(const PlacedGraph &graph);

/// The largest movement of each output in several runs of a library with Instrument::Nudges.
Movements measureNoise(const Session &nudged, Samples samples, const Gates &gates);

/// The same gates, but they let any error pass that is within the noise.
Gates allowForNoise(Gates gates, const Movements &noise);

} // namespace stickle::check
