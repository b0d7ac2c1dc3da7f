#include "runtime/model/Draws.h"

#include "runtime/model/Call.h"

namespace stickle::runtime {

int32_t stickleCountDraw(Call *call, const char *, uint64_t *serial) {
  *serial = call->instance.draws.fetch_add(1, std::memory_order_relaxed);
  return STICKLE_OK;
}

} // namespace stickle::runtime
