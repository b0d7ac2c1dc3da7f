#include "ir/LearnedWeights.h"

#include "ir/Constants.h"
#include "size/Size.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <bit>
#include <cmath>

namespace stickle::nn {
namespace {

/// A filter is judged in runs of so many weights, each of which is one channel of a 3×3 window.
constexpr size_t kRunLength = 9;

/// Whether it is whole, or a fraction as simple as 3/16.
bool isRound(float weight) {
  constexpr uint32_t kAllButFourBits = (1 << 20) - 1;
  return weight == std::trunc(weight) || (std::bit_cast<uint32_t>(weight) & kAllButFourBits) == 0;
}

/// A window that is symmetric about any axis has at most six different magnitudes in nine.
bool isRegular(ArrayRef<float> magnitudes) {
  size_t repeats = 0;
  for (auto [position, magnitude] : llvm::enumerate(magnitudes))
    repeats += llvm::is_contained(magnitudes.take_front(position), magnitude);
  return 3 * repeats >= magnitudes.size() || llvm::is_contained(magnitudes, 0.0F) ||
         llvm::all_of(magnitudes, isRound);
}

/// Overwrites the weights by their magnitudes.
WeightKind classifyFilter(MutableArrayRef<float> filter) {
  bool hasPositive = false, hasNegative = false, hasDecayed = false;
  for (float &weight : filter) {
    if (!std::isfinite(weight))
      return WeightKind::Designed;
    hasPositive |= weight > 0;
    hasNegative |= weight < 0;
    hasDecayed |= std::fpclassify(weight) == FP_SUBNORMAL;
    weight = std::abs(weight);
  }
  // Training leaves dead channels behind, and zeros give zeros by any method.
  if (hasDecayed || (!hasPositive && !hasNegative))
    return WeightKind::Learned;

  int64_t regularLead = 0;
  for (size_t first = 0; first < filter.size(); first += kRunLength) {
    ArrayRef<float> run = filter.drop_front(first).take_front(kRunLength);
    if (*llvm::max_element(run) > 0)
      regularLead += isRegular(run) ? 1 : -1;
  }
  if (regularLead >= 0)
    return WeightKind::Designed;
  return hasPositive && hasNegative ? WeightKind::Learned : WeightKind::OneSigned;
}

/// The positions of all elements along some axes, with the last axis moving fastest.
std::vector<int64_t> positionsAlong(ArrayRef<unsigned> axes, ArrayRef<int64_t> shape) {
  SmallVector<int64_t> strides = computeStrides(shape);
  std::vector<int64_t> positions{0};
  for (unsigned axis : axes) {
    std::vector<int64_t> outer = std::exchange(positions, {});
    for (int64_t start : outer)
      for (int64_t index : llvm::seq(shape[axis]))
        positions.push_back(start + index * strides[axis]);
  }
  return positions;
}

} // namespace

WeightKind classify(const Weights &weights) {
  SmallVector<unsigned> filterAxes, depthAxes, tapAxes;
  for (unsigned axis : llvm::seq(weights.map.getNumResults())) {
    if (weights.resultMap.isFunctionOfDim(weights.map.getDimPosition(axis)))
      filterAxes.push_back(axis);
    else if (weights.dataMap.getResultPosition(weights.map.getResult(axis)))
      depthAxes.push_back(axis);
    else
      tapAxes.push_back(axis);
  }
  depthAxes.append(tapAxes);

  auto shape = llvm::map_to_vector(shapeOf(weights.tensor),
                                   [](const Size &size) { return size.estimate(); });
  std::vector<int64_t> withinFilter = positionsAlong(depthAxes, shape);
  std::vector<float> filter(withinFilter.size());
  WeightKind kind = WeightKind::Learned;
  for (int64_t start : positionsAlong(filterAxes, shape)) {
    for (auto [weight, position] : llvm::zip_equal(filter, withinFilter))
      weight = readF32(weights.elements, start + position);
    kind = std::max(kind, classifyFilter(filter));
    if (kind == WeightKind::Designed)
      break;
  }
  return kind;
}

} // namespace stickle::nn
