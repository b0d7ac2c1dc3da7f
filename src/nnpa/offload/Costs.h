// Estimates of time on a z16 or z17, by which `--placement auto` decides. Unknown sizes count
// as 32.
#pragma once

#include "dialect/zhigh/Layout.h"

namespace stickle::nnpa {

double elementwiseNanoseconds(ArrayRef<Size> shape, Level level);
double reductionNanoseconds(ArrayRef<Size> input, Level level);
double softmaxNanoseconds(ArrayRef<Size> shape, Level level);
double productNanoseconds(const Size &stack, const Size &rows, const Size &shared,
                          const Size &columns, Level level);

/// Sticking or unsticking a tensor, which the CPU does.
double conversionNanoseconds(ArrayRef<Size> shape);
/// An op of the hub, on one core.
double cpuNanoseconds(Operation *op);

} // namespace stickle::nnpa
