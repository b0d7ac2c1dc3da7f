#include "runtime/model/Probes.h"

#include "runtime/Observer.h"
#include "runtime/model/Call.h"

#include <algorithm>

namespace stickle::runtime {
namespace {

Observer &observerOf(Call *call) { return *static_cast<Observer *>(call->details->user); }

/// In steps: the last bit of a float near 255, and the most that any number is moved to a tie.
constexpr float kLastBitOfByte = 0x1p-16F, kMaxNudge = 0.01F;

/// For numbers under 2^22.
float roundToEven(float number) { return number + 0x1.8p23F - 0x1.8p23F; }

float distanceToTie(float number) {
  return __builtin_fabsf(number) < 0x1p16F ? 0.5F - __builtin_fabsf(number - roundToEven(number))
                                           : 1;
}

} // namespace

extern "C" {

int32_t stickleProbeStart(Call *call, const char *) {
  call->rangeViolations = &observerOf(call).rangeViolations;
  return STICKLE_OK;
}

int32_t stickleProbeOperand(Call *call, const char *, int64_t unit, int64_t isConstant,
                            size_t count, const float *operand) {
  observerOf(call).seeOperand(unit, isConstant, {operand, count});
  return STICKLE_OK;
}

int32_t stickleProbeResult(Call *call, const char *, int64_t unit, size_t count,
                           const float *result) {
  observerOf(call).seeResult(unit, {result, count});
  return STICKLE_OK;
}

int32_t stickleProbeChoice(Call *call, const char *, int64_t unit, size_t count, const float *exact,
                           const float *approximate, bool *takesApproximate) {
  *takesApproximate = observerOf(call).choose(unit, {exact, count}, {approximate, count});
  return STICKLE_OK;
}

int32_t stickleProbeRun(Call *call, const char *, int64_t unit) {
  observerOf(call).countRun(unit);
  return STICKLE_OK;
}

int32_t stickleNudge(Call *call, const char *, size_t count, const float *steps, float *nudged) {
  float nearest = kMaxNudge;
  for (float number : std::span(steps, count))
    nearest = std::min(nearest, distanceToTie(number));
  float reach = std::max(nearest, kLastBitOfByte);

  // The top bit of a linear congruential generator, with the constants of Knuth's MMIX.
  uint64_t state = call->instance.draws.fetch_add(1, std::memory_order_relaxed);
  auto tossCoin = [&] {
    return (state = state * 6364136223846793005U + 1442695040888963407U) >> 63;
  };
  for (size_t index = 0; index < count; ++index) {
    float number = steps[index], whole = roundToEven(number);
    bool tips = distanceToTie(number) <= reach && tossCoin();
    nudged[index] = tips ? whole + (number > whole ? 1 : -1) : number;
  }
  return STICKLE_OK;
}
}
} // namespace stickle::runtime
