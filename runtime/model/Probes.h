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

/// For numbers that are about to be rounded to whole steps. Those within a last bit of a tie, or
/// else the one that is nearest to a tie, may be tipped across it, at random and anew in each call.
int32_t stickleNudge(Call *call, const char *node, size_t count, const float *steps, float *nudged);
}
} // namespace stickle::runtime
