// Transforms rows of complex numbers whose length has only small factors.
#pragma once

#include "runtime/numeric/Complex.h"

namespace stickle::runtime {

/// The rows are as long as the order of `roots`, and the results are multiplied by `scale`. `from`
/// and `to` do not overlap.
template <typename Real>
void transformSmooth(Work work, const Roots &roots, int64_t rows, Real scale,
                     const Complex<Real> *from, Complex<Real> *to);

} // namespace stickle::runtime
