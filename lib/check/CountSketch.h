// A few kilobytes that stand for a tensor of any size, well enough to tell how far another one is.
//
// Each element is added to one bucket, with a sign that depends on its position alone (a count
// sketch). That is linear, so two sketches differ by the sketch of the difference, which keeps its
// L2 norm: exactly while there is a bucket for each element, and beyond that to about 2%.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace stickle::check {

class CountSketch {
public:
  /// Appends elements, such as those of a loop's next iteration.
  void add(std::span<const float> elements);
  /// NaN if the two have unequally many elements.
  double relativeErrorFrom(const CountSketch &expected) const;

private:
  std::vector<double> buckets;
  uint64_t count = 0, omitted = 0;
  double squares = 0;
};

} // namespace stickle::check
