#include "cpu/ByteWeights.h"

#include "llvm/ADT/Sequence.h"

#include <algorithm>
#include <array>

namespace stickle::cpu {
namespace {

/// Bytes save a hundredth of a cycle for each weight and row, and a patch costs about 1.5 cycles.
constexpr size_t kWeightsPerPatch = 200;
/// 255 times this still fits 16 bits.
constexpr int kMostPairSum = 128;

std::array<int, 2> fitPair(const int16_t *weights, bool saturates) {
  std::array<int, 2> pair{std::clamp<int>(weights[0], INT8_MIN, INT8_MAX),
                          std::clamp<int>(weights[1], INT8_MIN, INT8_MAX)};
  // Bytes of opposite signs never pass the bound, alone or together.
  if (int sum = pair[0] + pair[1]; saturates)
    pair[0] -= sum - std::clamp(sum, -kMostPairSum, kMostPairSum);
  return pair;
}

} // namespace

std::optional<ByteWeights> ByteWeights::narrow(llvm::ArrayRef<int16_t> pairs, Sizes sizes,
                                               bool saturates) {
  int64_t quads = (sizes.pairs + 1) / 2;
  ByteWeights result;
  result.bytes.resize(sizes.batches * sizes.panels * quads * sizes.width * 4);
  result.columnSums.resize(sizes.batches * sizes.columns);
  for (int64_t panel : llvm::seq(sizes.batches * sizes.panels)) {
    result.starts.push_back(result.patches.size());
    int64_t firstColumn = panel % sizes.panels * sizes.width;
    uint32_t *sums = &result.columnSums[panel / sizes.panels * sizes.columns + firstColumn];
    for (int64_t pair : llvm::seq(sizes.pairs)) {
      const int16_t *from = &pairs[(panel * sizes.pairs + pair) * sizes.width * 2];
      int8_t *to = &result.bytes[(panel * quads + pair / 2) * sizes.width * 4 + pair % 2 * 2];
      for (int64_t column : llvm::seq(std::min(sizes.width, sizes.columns - firstColumn))) {
        std::array<int, 2> fitted = fitPair(from + 2 * column, saturates);
        for (int part : {0, 1}) {
          int weight = from[2 * column + part];
          to[4 * column + part] = int8_t(fitted[part]);
          sums[column] += weight;
          if (weight != fitted[part])
            result.patches.push_back(
                {int32_t(2 * pair + part), int32_t(firstColumn + column), weight - fitted[part]});
        }
      }
    }
    if (result.patches.size() > pairs.size() / kWeightsPerPatch)
      return std::nullopt;
  }
  result.starts.push_back(result.patches.size());
  return result;
}

} // namespace stickle::cpu
