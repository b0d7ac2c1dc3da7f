// The two libraries take turns, so that a busy spell of the machine slows both, and the best call
// counts, since disturbances only ever add time.
#include "lib/check/Timing.h"

#include "runtime/model/Clock.h"

#include <algorithm>
#include <cstdlib>

namespace stickle::check {
namespace {

using runtime::monotonicNs;

constexpr size_t kMaxSamples = 8;
/// Turns for each library in all samples together, and the least in any one.
constexpr size_t kTurns = 8, kMinTurnsOfSample = 3;
/// Long enough for caches to fill, and for the other library's threads to go to sleep.
constexpr int64_t kTurnNs = 10'000'000;

/// The best times of one library on one sample.
class Stopwatch {
public:
  Stopwatch(const Session &model, const std::vector<Tensor> &inputs)
      : model(model), arguments(session::viewAll(inputs)), results(model.outputs.size()) {}

  void takeTurn() {
    for (int64_t deadlineNs = monotonicNs() + kTurnNs; monotonicNs() < deadlineNs;)
      timeCall();
  }

  /// Adds `weight` times its times to one `side` of `timing`.
  void addTo(Timing &timing, double Timing::Pair::*side, double weight) const {
    timing.call.*side += weight * callNs;
    for (auto [id, nanoseconds] : nodeNs)
      timing.nodes[id].*side += weight * nanoseconds;
  }

private:
  static void record(void *user, const stickle_step *step) {
    static_cast<Stopwatch *>(user)->steps.push_back(*step);
  }

  void timeCall() {
    stickle_run_details details{.size = sizeof details, .on_step = record, .user = this};
    steps.clear();
    int64_t startNs = monotonicNs();
    model.runForTiming(arguments, results, &details);
    callNs = std::min(callNs, monotonicNs() - startNs);

    std::map<unsigned, int64_t> sums;
    for (const stickle_step &step : steps)
      if (*step.name)
        sums[std::strtoul(step.name, nullptr, 10)] += step.duration_ns;
    for (auto [id, sum] : sums) {
      int64_t &best = nodeNs.try_emplace(id, sum).first->second;
      best = std::min(best, sum);
    }
  }

  const Session &model;
  std::vector<stickle_tensor> arguments, results;
  std::vector<stickle_step> steps;
  int64_t callNs = INT64_MAX;
  std::map<unsigned, int64_t> nodeNs;
};

} // namespace

Timing timeSideBySide(const Session &checked, const Session &reference, Samples samples) {
  size_t count = std::min(samples.size(), kMaxSamples);
  Timing timing;
  for (size_t pick = 0; pick < count; ++pick) {
    std::vector<Tensor> inputs = samples[pick * samples.size() / count].inputs.load();
    Stopwatch ofChecked(checked, inputs), ofReference(reference, inputs);
    for (size_t turn = 0; turn < std::max(kTurns / count, kMinTurnsOfSample); ++turn) {
      ofChecked.takeTurn();
      ofReference.takeTurn();
    }
    ofChecked.addTo(timing, &Timing::Pair::nanoseconds, 1. / count);
    ofReference.addTo(timing, &Timing::Pair::referenceNanoseconds, 1. / count);
  }
  return timing;
}

} // namespace stickle::check
