// 16-bit weights as bytes, with a list of patches for the few that do not fit.
#include "cpu/microkernel/MicroKernel.h"
#include "ir/Constants.h"

namespace stickle::cpu {
namespace {

/// Each faster way to multiply saves under a hundredth of a cycle for each weight and row, and a
/// patch costs about 1.5 cycles.
constexpr size_t kWeightsPerPatch = 300;
/// 255 times this still fits 16 bits.
constexpr int kMaxNarrowSum = 128;

/// Shrinks the largest weights of one sign until those add up to no more than the bound.
void boundSum(MutableArrayRef<int> weights, int sign) {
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

template <typename T>
Value constantOf(ImplicitLocOpBuilder &builder, ArrayRef<int64_t> shape, Type element,
                 std::vector<T> values) {
  auto owner = std::make_shared<std::vector<T>>(std::move(values));
  ArrayRef bytes(reinterpret_cast<const char *>(owner->data()), owner->size() * sizeof(T));
  return nn::constantFromBytes(builder, RankedTensorType::get(shape, element), bytes, owner);
}

class BytePacker {
public:
  BytePacker(const Weights &weights, const Tile &tile, int64_t narrowSteps)
      : product(weights.product), values(weights.values), narrowSteps(narrowSteps),
        stepsPerSum(std::max<int64_t>(narrowSteps, 1)), width(tile.width()),
        batches(product.countOf(product.batch).estimate()),
        depth(product.countOf(product.depth).estimate()), columns(product.columns().estimate()),
        panels(llvm::divideCeil(columns, width)), steps(llvm::divideCeil(depth, 4)),
        bytes(batches * panels * steps * width * 4), columnSums(batches * columns) {}

  bool fit() {
    for (int64_t panel : llvm::seq(batches * panels)) {
      starts.push_back(patches.size());
      for (int64_t step = 0; step < steps; step += stepsPerSum)
        for (int64_t column : llvm::seq(std::min(width, columns - panel % panels * width)))
          for (int64_t half : {0, 2})
            fitSum(panel, 4 * step + half, column);
      if (patches.size() > bytes.size() / kWeightsPerPatch)
        return false;
    }
    starts.push_back(patches.size());
    return true;
  }

  PackedWeights build(ImplicitLocOpBuilder &builder) {
    Type word = builder.getI32Type();
    PackedWeights packed{constantOf(builder, {batches, panels, steps, width, 4},
                                    builder.getI8Type(), std::move(bytes))};
    if (int64_t count = patches.size())
      packed.patches = {constantOf(builder, batches * panels + 1, word, std::move(starts)),
                        constantOf(builder, {count, 3}, word, std::move(patches))};
    auto shape = llvm::map_to_vector(product.sizesOf(product.batch),
                                     [](const nn::Size &size) { return size.estimate(); });
    shape.push_back(columns);
    packed.columnSums = constantOf(builder, shape, word, std::move(columnSums));
    return packed;
  }

private:
  /// The weights whose products meet in one 16-bit sum: two in each step, from `first` on.
  void fitSum(int64_t panel, int64_t first, int64_t column) {
    int64_t batch = panel / panels, wholeColumn = panel % panels * width + column;
    auto weightAt = [&](int64_t k) { return values[(batch * depth + k) * columns + wholeColumn]; };
    SmallVector<int, 8> positions, fitted;
    for (int64_t step : llvm::seq(stepsPerSum))
      for (int64_t k : {first + 4 * step, first + 4 * step + 1})
        if (k < depth)
          positions.push_back(k);
    for (int k : positions)
      fitted.push_back(std::clamp<int>(weightAt(k), INT8_MIN, INT8_MAX));
    if (narrowSteps > 0)
      for (int sign : {1, -1})
        boundSum(fitted, sign);

    for (auto [k, byte] : llvm::zip_equal(positions, fitted)) {
      bytes[((panel * steps + k / 4) * width + column) * 4 + k % 4] = int8_t(byte);
      columnSums[batch * columns + wholeColumn] += weightAt(k);
      if (weightAt(k) != byte)
        patches.push_back({k, int32_t(wholeColumn), weightAt(k) - byte});
    }
  }

  const Contraction &product;
  ArrayRef<int16_t> values;
  int64_t narrowSteps, stepsPerSum, width, batches, depth, columns, panels, steps;
  std::vector<int8_t> bytes;
  /// Modulo 2^32.
  std::vector<uint32_t> columnSums;
  std::vector<int32_t> starts;
  std::vector<std::array<int32_t, 3>> patches;
};

} // namespace

std::optional<PackedWeights> packBytes(ImplicitLocOpBuilder &builder, const Weights &weights,
                                       const Tile &tile, int64_t narrowSteps) {
  BytePacker packer(weights, tile, narrowSteps);
  return packer.fit() ? std::optional(packer.build(builder)) : std::nullopt;
}

} // namespace stickle::cpu
