// Estimates of time on a z16 or z17, by which `--placement auto` decides. Unknown sizes count
// as 32.
#pragma once

#include "dialect/zhigh/Layout.h"

namespace stickle::nnpa {

enum class Work { Elementwise, Reduction, Softmax, Product };

/// An op of the accelerator that passes once over a tensor of this shape.
double passNanoseconds(Work work, ArrayRef<Size> shape, Level level);
double productNanoseconds(const Size &stack, const Size &rows, const Size &shared,
                          const Size &columns, Level level);

/// Sticking or unsticking a tensor, which the CPU does.
double conversionNanoseconds(ArrayRef<Size> shape);
/// An op of the hub, on one core.
double cpuNanoseconds(Operation *op);

} // namespace stickle::nnpa
