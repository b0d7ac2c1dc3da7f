#include "runtime/model/Probes.h"

#include "runtime/Observer.h"
#include "runtime/model/Call.h"

#include <bit>
#include <cfloat>

namespace stickle::runtime {
namespace {

Observer &observerOf(Call *call) { return *static_cast<Observer *>(call->details->user); }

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

int32_t stickleNudge(Call *call, const char *, size_t count, const float *exact, float *nudged) {
  // The top bit of a linear congruential generator, with the constants of Knuth's MMIX.
  uint64_t state = call->instance.draws.fetch_add(1, std::memory_order_relaxed);
  for (size_t index = 0; index < count; ++index) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    float number = exact[index];
    int32_t step = state >> 63 ? 1 : -1;
    bool moves = number != 0 && __builtin_fabsf(number) < FLT_MAX;
    nudged[index] = moves ? std::bit_cast<float>(std::bit_cast<int32_t>(number) + step) : number;
  }
  return STICKLE_OK;
}
}
} // namespace stickle::runtime
