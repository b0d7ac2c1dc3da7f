#include "import/forest/Keys.h"

#include "import/onnx/values/Iteration.h"
#include "import/onnx/values/Lists.h"

#include <cmath>

namespace stickle::forest {
namespace {

using namespace onnx;

std::vector<int32_t> featuresOf(const Bounds &bounds) {
  auto features = llvm::make_first_range(bounds);
  return {features.begin(), features.end()};
}

/// `keyOf` gets a feature's value, and the position of its key.
Tensor mapFeatures(const Tensor &features, const std::vector<int32_t> &tested,
                   function_ref<Scalar(const Scalar &, const Scalar &)> keyOf) {
  Tensor columns = constantList(tested, DType::Int32);
  return generate({features.dim(0), columns.dim(0)}, [&](Scalars at) {
    Scalar value = features.at({at[0], columns.at(at[1])});
    return select(isNaN(value), -1, keyOf(value, at[1]));
  });
}

class BitKeys : public Keys {
public:
  explicit BitKeys(const Bounds &bounds) : tested(featuresOf(bounds)) {}

  unsigned bits() const override { return 32; }

  uint32_t threshold(int32_t, double bound) const override {
    auto least = float(bound);
    if (least < bound)
      least = std::nextafter(least, HUGE_VALF);
    auto magnitude = std::bit_cast<uint32_t>(std::abs(least));
    return (least < 0 ? kZero - magnitude : kZero + magnitude) - 1;
  }

  Tensor compute(const Tensor &features) const override {
    return mapFeatures(features, tested, [](const Scalar &value, const Scalar &) {
      Scalar bits = value.bitcast(DType::Int32);
      // A negative number's bits are kZero plus its magnitude already.
      return select(bits < 0, -bits, bits ^ kZero);
    });
  }

private:
  /// The key of both zeros.
  static constexpr uint32_t kZero = 1U << 31;
  std::vector<int32_t> tested;
};

class RankKeys : public Keys {
public:
  explicit RankKeys(Bounds unsorted) : bounds(std::move(unsorted)) {
    for (std::vector<double> &own : llvm::make_second_range(bounds)) {
      llvm::erase_if(own, [](double bound) { return std::isnan(bound); });
      llvm::sort(own);
      own.erase(llvm::unique(own), own.end());
      mostBounds = std::max(mostBounds, own.size());
    }
  }

  unsigned bits() const override { return llvm::bit_width(mostBounds + 2); }

  uint32_t threshold(int32_t feature, double bound) const override {
    const std::vector<double> &own = bounds.at(feature);
    return llvm::upper_bound(own, bound) - own.begin();
  }

  Tensor compute(const Tensor &features) const override {
    // Each feature's bounds end in NaN, which no value reaches, so all searches take equal steps.
    std::vector<double> joined;
    std::vector<int64_t> starts{0};
    for (const std::vector<double> &own : llvm::make_second_range(bounds)) {
      llvm::append_range(joined, own);
      joined.push_back(NAN);
      starts.push_back(joined.size());
    }
    Tensor table = constantList(std::move(joined), DType::Float64);
    Tensor firsts = constantList(std::move(starts), DType::Int64);
    return mapFeatures(features, featuresOf(bounds), [&](const Scalar &value, const Scalar &key) {
      Scalar first = firsts.at(key), last = firsts.at(key + 1) - 1, next = first;
      for (int64_t step = llvm::bit_floor(mostBounds); step > 0; step /= 2) {
        Scalar isReached = value >= table.at(min(next + (step - 1), last));
        next = next + isReached.to(DType::Int64) * step;
      }
      return (next - first + 1).to(DType::Int32);
    });
  }

private:
  Bounds bounds;
  size_t mostBounds = 0;
};

} // namespace

std::unique_ptr<Keys> keysFromBits(const Bounds &bounds) {
  return std::make_unique<BitKeys>(bounds);
}

std::unique_ptr<Keys> keysFromRanks(Bounds bounds) {
  return std::make_unique<RankKeys>(std::move(bounds));
}

} // namespace stickle::forest
