// What the operators that draw random numbers need of the runtime.
#pragma once

#include "runtime/Abi.h"

namespace stickle::runtime {

/// Gives each draw of one loaded model, on whichever thread, a serial number of its own.
extern "C" int32_t stickleCountDraw(Call *call, const char *node, uint64_t *serial);

} // namespace stickle::runtime
