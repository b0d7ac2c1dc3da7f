#include "lib/check/Noise.h"

#include <algorithm>
#include <cmath>

namespace stickle::check {
namespace {

/// Runs of all samples together, and the least of any one.
constexpr size_t kRuns = 8, kMinRunsOfSample = 2;

} // namespace

bool quantizesDynamically(const PlacedGraph &graph) {
  // DynamicQuantizeLSTM is computed in floats.
  return std::ranges::any_of(graph.nodes, [](const Node &node) {
    return node.op.ends_with("DynamicQuantizeLinear") || node.op.ends_with("DynamicQuantizeMatMul");
  });
}

Movements measureNoise(const Session &nudged, Samples samples, const Gates &gates) {
  Movements noise;
  for (size_t run = 0; run < std::max(kRuns / samples.size(), kMinRunsOfSample); ++run)
    for (const OutputFigures &output : judge(nudged, samples, gates).outputs) {
      Movement &most = noise[output.name];
      most = {std::max(most.relativeError, output.relativeError),
              std::max(most.absoluteError, output.absoluteError),
              std::max(most.flips, output.flips)};
    }
  return noise;
}

Gates allowForNoise(Gates gates, const Movements &noise) {
  for (const auto &[name, most] : noise)
    // An output whose shape changed once has no measure, and is not excused from everything.
    if (std::isfinite(most.relativeError))
      gates.excused[name] = {kNoiseMargin * most.relativeError, kNoiseMargin * most.absoluteError,
                             kNoiseMargin * most.flips};
  return gates;
}

} // namespace stickle::check
