// Estimates of time on a z16 or z17, by which `--placement auto` decides.
#pragma once

#include "dialect/zhigh/Layout.h"

namespace stickle::nnpa {

/// A time that may depend on sizes which only a call knows.
class Cost {
public:
  /// Nanoseconds for each unit of the product of some sizes. A negative size counts as zero.
  struct Term {
    double nanoseconds;
    SmallVector<Size, 2> factors;
  };

  Cost(double nanoseconds = 0) : terms{{nanoseconds, {}}} {}

  Cost &operator+=(const Cost &other);
  Cost &operator*=(double factor);
  Cost &operator*=(const Size &factor);
  friend Cost operator+(Cost lhs, const Cost &rhs) { return lhs += rhs; }
  friend Cost operator*(double factor, Cost cost) { return cost *= factor; }
  friend Cost operator*(const Size &factor, Cost cost) { return cost *= factor; }

  std::vector<Term> terms;
};

enum class Work { Elementwise, Reduction, Softmax, Product };

/// An op of the accelerator that passes once over a tensor of this shape.
Cost passNanoseconds(Work work, ArrayRef<Size> shape, Level level);
Cost productNanoseconds(const Size &stack, const Size &rows, const Size &shared,
                        const Size &columns, Level level);

/// Sticking or unsticking a tensor, which the CPU does.
Cost conversionNanoseconds(ArrayRef<Size> shape);
/// An op of the hub, on one core.
Cost cpuNanoseconds(Operation *op);

} // namespace stickle::nnpa
