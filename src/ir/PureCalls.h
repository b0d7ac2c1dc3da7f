// Tells the calls of runtime/numeric from the others. They only compute, so they may be dropped,
// or evaluated at compile time, like any op without effects.
#pragma once

#include "dialect/nn/Ops.h"

namespace stickle::nn {

inline bool isPureCall(Operation *op) {
  auto call = dyn_cast<CallOp>(op);
  return call && call.getCallee().starts_with("stickleCompute");
}

} // namespace stickle::nn
