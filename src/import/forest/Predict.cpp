// Packs a forest into the tables of an nn.forest, and builds the op.
#include "dialect/nn/ForestNode.h"
#include "dialect/nn/Ops.h"
#include "import/forest/Keys.h"
#include "import/forest/Layout.h"
#include "import/onnx/values/Lists.h"

#include <cmath>

namespace stickle::forest {
namespace {

using namespace onnx;

class Packer {
public:
  Packer(const Forest &forest, const Layout &layout, DType featureType)
      : forest(forest), layout(layout), format(0, 0) {
    Bounds bounds;
    uint64_t farthest = 0;
    for (auto [place, node] : llvm::enumerate(layout.nodes)) {
      if (const Forest::Node &split = forest.nodes[node]; !split.isLeaf()) {
        bounds[split.feature].push_back(split.bound);
        farthest = std::max(farthest, layout.links[node] - place);
      }
    }
    for (auto [key, feature] : llvm::enumerate(llvm::make_first_range(bounds)))
      keyOfFeature[feature] = key;
    featureCount = bounds.empty() ? 0 : int64_t(bounds.rbegin()->first) + 1;

    bool bitsFit = nn::ForestNodeFormat(bounds.size(), 32).reaches(farthest);
    keys = featureType == DType::Float32 && bitsFit ? keysFromBits(bounds)
                                                    : keysFromRanks(std::move(bounds));
    // A leaf has its number where a split has its threshold.
    unsigned leafBits = llvm::bit_width(uint64_t(layout.leafCount));
    format = {keyOfFeature.size(), std::max(keys->bits(), leafBits)};
    if (!format.reaches(farthest))
      refuse("its trees are too large, for the {0} features that they test", keyOfFeature.size());
  }

  std::vector<uint64_t> packNodes() const {
    std::vector<uint64_t> words;
    for (auto [place, node] : llvm::enumerate(layout.nodes))
      words.push_back(format.pack(describe(forest.nodes[node], place, layout.links[node])));
    return words;
  }

  unsigned keyBits() const { return format.keyBits; }

  std::unique_ptr<Keys> keys;
  /// How many features the input must have.
  int64_t featureCount;

private:
  nn::ForestNode describe(const Forest::Node &node, uint64_t place, uint64_t link) const {
    if (node.isLeaf())
      return {.distance = 0, .operand = link, .slot = 0};
    uint64_t threshold = std::isnan(node.bound) ? format.missingKey() - 1
                                                : keys->threshold(node.feature, node.bound);
    return {link - place, format.missingKey() - threshold,
            nn::ForestNodeFormat::slotOf(keyOfFeature.at(node.feature), node.missingIsAbove)};
  }

  const Forest &forest;
  const Layout &layout;
  std::map<int32_t, uint64_t> keyOfFeature;
  nn::ForestNodeFormat format;
};

} // namespace

Tensor predict(const Forest &forest, const Tensor &features, DType dtype) {
  Layout layout(forest);
  Tensor start = zeros({features.dim(0), forest.columns}, dtype);
  if (forest.trees.empty())
    return start;
  Packer packer(forest, layout, features.dtype());
  require(Scalar(features.dim(1)) >= packer.featureCount,
          "a tree tests feature {}, but the input has {} features",
          {packer.featureCount - 1, features.dim(1)});

  Tensor keys = packer.keys->compute(features);
  Tensor nodes = constantList(packer.packNodes(), DType::Int64);
  Tensor trees = constantArray(layout.trees, DType::Int32, {Size(forest.trees.size()), 2});
  Tensor leaves = constantReals(layout.leaves, dtype).reshape({layout.leafCount, layout.leafWidth});
  auto op =
      nn::ForestOp::create(builder(), keys.value(), nodes.value(), trees.value(), leaves.value(),
                           start.value(), packer.keyBits(), forest.takesMaximum);
  return {op.getResult(), dtype, start.shape()};
}

} // namespace stickle::forest
