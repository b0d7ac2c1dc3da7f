// What a library with probes calls, to reach its Observer. The linker drops this from all others.
#include "runtime/Observer.h"
#include "runtime/model/Call.h"
#include "runtime/zdnn/Calls.h"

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

int32_t stickleProbeChoice(Call *call, const char *, int64_t unit, size_t count, const float *onCpu,
                           const float *accelerated, bool *takesAccelerated) {
  *takesAccelerated = observerOf(call).choose(unit, {onCpu, count}, {accelerated, count});
  return STICKLE_OK;
}

int32_t stickleProbeRun(Call *call, const char *, int64_t unit) {
  observerOf(call).countRun(unit);
  return STICKLE_OK;
}
}
} // namespace stickle::runtime
