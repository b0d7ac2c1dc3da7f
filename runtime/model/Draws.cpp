// What makes a model's random numbers differ each time that it draws some.
#include "runtime/model/Call.h"

namespace stickle::runtime {

/// Gives each draw of one loaded model, on whichever thread, a serial number of its own.
extern "C" int32_t stickleCountDraw(Call *call, const char *, uint64_t *serial) {
  *serial = call->instance.draws.fetch_add(1, std::memory_order_relaxed);
  return STICKLE_OK;
}

} // namespace stickle::runtime
