#include "cpu/ByteWeights.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVector.h"

#include <algorithm>

namespace stickle::cpu {
namespace {

/// Each faster way to multiply saves under a hundredth of a cycle for each weight and row, and a
/// patch costs about 1.5 cycles.
constexpr size_t kWeightsPerPatch = 300;
/// 255 times this still fits 16 bits.
constexpr int kMaxNarrowSum = 128;

/// Shrinks the largest weights of one sign until those add up to no more than the bound.
void boundSum(llvm::MutableArrayRef<int> weights, int sign) {
  int excess = -kMaxNarrowSum;
  for (int weight : weights)
    excess += std::max(sign * weight, 0);
  while (excess > 0) {
    int &largest =
        *std::ranges::max_element(weights, {}, [&](int weight) { return sign * weight; });
    int cut = std::min(excess, sign * largest);
    largest -= sign * cut;
    excess -= cut;
  }
}

class Narrower {
public:
  Narrower(llvm::ArrayRef<int16_t> pairs, ByteWeights::Sizes sizes, int64_t narrowSteps)
      : pairs(pairs), sizes(sizes), quads((sizes.pairs + 1) / 2), narrowSteps(narrowSteps) {}

  std::optional<ByteWeights> run() {
    result.bytes.resize(sizes.batches * sizes.panels * quads * sizes.width * 4);
    result.columnSums.resize(sizes.batches * sizes.columns);
    for (int64_t panel : llvm::seq(sizes.batches * sizes.panels)) {
      result.starts.push_back(result.patches.size());
      int64_t columns = std::min(sizes.width, sizes.columns - panel % sizes.panels * sizes.width);
      for (int64_t quad = 0; quad < quads; quad += std::max<int64_t>(narrowSteps, 1))
        for (int64_t column : llvm::seq(columns))
          for (int64_t half : {0, 1})
            narrowLane(panel, 2 * quad + half, column);
      if (result.patches.size() > pairs.size() / kWeightsPerPatch)
        return std::nullopt;
    }
    result.starts.push_back(result.patches.size());
    return std::move(result);
  }

private:
  /// The weights whose products meet in one 16-bit sum: every other pair, from `firstPair` on.
  void narrowLane(int64_t panel, int64_t firstPair, int64_t column) {
    int64_t endPair = std::min(sizes.pairs, firstPair + 2 * std::max<int64_t>(narrowSteps, 1));
    auto weightAt = [&](int64_t step) {
      return pairs[((panel * sizes.pairs + step / 2) * sizes.width + column) * 2 + step % 2];
    };
    llvm::SmallVector<int, 8> steps, fitted;
    for (int64_t pair = firstPair; pair < endPair; pair += 2)
      steps.append({int(2 * pair), int(2 * pair + 1)});
    for (int step : steps)
      fitted.push_back(std::clamp<int>(weightAt(step), INT8_MIN, INT8_MAX));
    if (narrowSteps > 0)
      for (int sign : {1, -1})
        boundSum(fitted, sign);

    int32_t wholeColumn = panel % sizes.panels * sizes.width + column;
    for (auto [step, byte] : llvm::zip_equal(steps, fitted)) {
      result.bytes[((panel * quads + step / 4) * sizes.width + column) * 4 + step % 4] =
          int8_t(byte);
      result.columnSums[panel / sizes.panels * sizes.columns + wholeColumn] += weightAt(step);
      if (weightAt(step) != byte)
        result.patches.push_back({step, wholeColumn, weightAt(step) - byte});
    }
  }

  llvm::ArrayRef<int16_t> pairs;
  ByteWeights::Sizes sizes;
  int64_t quads, narrowSteps;
  ByteWeights result;
};

} // namespace

std::optional<ByteWeights> ByteWeights::narrow(llvm::ArrayRef<int16_t> pairs, Sizes sizes,
                                               int64_t narrowSteps) {
  return Narrower(pairs, sizes, narrowSteps).run();
}

} // namespace stickle::cpu
