// Binary search over a count, for experiments that each cost a run of the model.
#pragma once

#include <cstddef>

namespace stickle::check {

/// The least count up to `most` for which `holds`, which is taken to hold from there on. Unlike
/// std::partition_point, it allows for experiments that do not bear this out.
template <typename Predicate> size_t bisect(size_t most, Predicate holds) {
  size_t low = 0;
  while (low < most) {
    size_t middle = (low + most) / 2;
    if (holds(middle))
      most = middle;
    else
      low = middle + 1;
  }
  return low;
}

} // namespace stickle::check
