// The two libraries take turns, so that a busy spell of the machine slows both. The best call of a
// turn stands for it, and the median turn counts, since the best of all may be one library's luck.
#include "lib/check/Timing.h"

#include "runtime/model/Clock.h"

#include <algorithm>
#include <cstdlib>

namespace stickle::check {
namespace {

using runtime::monotonicNs;

constexpr size_t kMaxSamples = 8;
/// The turns that each library has on a sample. It has the more of them while there is time.
constexpr size_t kMinTurns = 3, kMaxTurns = 24;
constexpr int64_t kBudgetNs = 2'000'000'000;
/// In a turn, the caches fill and the other library's threads go to sleep. That slows its first
/// call, unless the call is long.
constexpr int64_t kMinTurnNs = 2'000'000, kLongCallNs = 50'000'000;

/// Less than this may be the noise of timing, or work that is charged to another node in f32.
constexpr double kMinSlowdown = 1.5, kMinShareOfCall = 0.005;

double medianOf(std::vector<int64_t> times) {
  std::ranges::sort(times);
  return times[(times.size() - 1) / 2];
}

/// Times one library on one sample.
class Stopwatch {
public:
  Stopwatch(const Session &model, const std::vector<Tensor> &inputs)
      : model(model), arguments(session::viewAll(inputs)), results(model.outputs.size()) {}

  void takeTurn() {
    int64_t startNs = monotonicNs();
    Call best = timeCall();
    for (bool repeats = best.ns < kLongCallNs; repeats;
         repeats = monotonicNs() - startNs < kMinTurnNs)
      if (Call call = timeCall(); call.ns < best.ns)
        best = std::move(call);

    callNs.push_back(best.ns);
    std::map<unsigned, int64_t> sums;
    for (const stickle_step &step : best.steps)
      if (*step.name)
        sums[std::strtoul(step.name, nullptr, 10)] += step.duration_ns;
    for (auto [id, sum] : sums)
      nodeNs[id].push_back(sum);
  }

  /// Adds `weight` times its times to one `side` of `timing`.
  void addTo(Timing &timing, double Timing::Pair::*side, double weight) const {
    timing.call.*side += weight * medianOf(callNs);
    for (const auto &[id, times] : nodeNs)
      timing.nodes[id].*side += weight * medianOf(times);
  }

  void addBestTo(std::map<unsigned, double> &best, double weight) const {
    for (const auto &[id, times] : nodeNs)
      best[id] += weight * std::ranges::min(times);
  }

private:
  struct Call {
    int64_t ns = 0;
    std::vector<stickle_step> steps;
  };

  Call timeCall() {
    auto record = [](void *user, const stickle_step *step) {
      static_cast<Stopwatch *>(user)->steps.push_back(*step);
    };
    stickle_run_details details{.size = sizeof details, .on_step = record, .user = this};
    steps.clear();
    int64_t startNs = monotonicNs();
    model.runForTiming(arguments, results, &details);
    return {monotonicNs() - startNs, steps};
  }

  const Session &model;
  std::vector<stickle_tensor> arguments, results;
  /// Of the call under way. It keeps its capacity, so that recording allocates nothing.
  std::vector<stickle_step> steps;
  /// For each turn.
  std::vector<int64_t> callNs;
  std::map<unsigned, std::vector<int64_t>> nodeNs;
};

} // namespace

bool Timing::isSlow(unsigned id) const {
  double best = bestNanoseconds.contains(id) ? bestNanoseconds.at(id) : 0;
  double usual = ofNode(id).referenceNanoseconds;
  return best > kMinSlowdown * usual && best - usual > kMinShareOfCall * call.nanoseconds;
}

Timing timeSideBySide(const Session &checked, const Session &reference, Samples samples) {
  size_t count = std::min(samples.size(), kMaxSamples);
  Timing timing;
  for (size_t pick = 0; pick < count; ++pick) {
    const Sample &sample = samples[pick * samples.size() / count];
    std::vector<Tensor> inputs = sample.rows.take(sample.loadInputs(), 0, sample.rows.perCall);
    Stopwatch ofChecked(checked, inputs), ofReference(reference, inputs);
    int64_t deadlineNs = monotonicNs() + kBudgetNs / static_cast<int64_t>(count);
    for (size_t turn = 0; turn < (monotonicNs() < deadlineNs ? kMaxTurns : kMinTurns); ++turn) {
      ofChecked.takeTurn();
      ofReference.takeTurn();
    }
    ofChecked.addTo(timing, &Timing::Pair::nanoseconds, 1. / count);
    ofChecked.addBestTo(timing.bestNanoseconds, 1. / count);
    ofReference.addTo(timing, &Timing::Pair::referenceNanoseconds, 1. / count);
  }
  return timing;
}

} // namespace stickle::check
