// What the libraries that `stickle check` builds for itself call. The linker drops it from others.
#pragma once

#include "runtime/Abi.h"

#include <cstddef>

namespace stickle::runtime {
extern "C" {

/// These report to the call's Observer.
int32_t stickleProbeStart(Call *call, const char *node);
int32_t stickleProbeOperand(Call *call, const char *node, int64_t unit, int64_t isConstant,
                            size_t count, const float *operand);
int32_t stickleProbeResult(Call *call, const char *node, int64_t unit, size_t count,
                           const float *result);
int32_t stickleProbeChoice(Call *call, const char *node, int64_t unit, size_t count,
                           const float *exact, const float *approximate, bool *takesApproximate);
int32_t stickleProbeRun(Call *call, const char *node, int64_t unit);

/// Moves each finite number but zero to a neighbouring float, up or down, and anew in each call.
int32_t stickleNudge(Call *call, const char *node, size_t count, const float *exact, float *nudged);
}
} // namespace stickle::runtime
