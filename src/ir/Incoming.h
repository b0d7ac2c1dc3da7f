// Follows a value back through loops and branches.
#pragma once

#include "Mlir.h"

#include "mlir/IR/Value.h"

namespace stickle::nn {

/// The values that a loop or a branch may pass on as `value`, which is one of its results or an
/// argument of one of its blocks. There are none for any other value, such as a loop's counter.
SmallVector<Value> incomingValuesOf(Value value);

} // namespace stickle::nn
