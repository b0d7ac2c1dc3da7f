// A model of either library, as its reader leaves it.
#pragma once

#include "import/boosters/LinearLeaves.h"
#include "import/forest/Forest.h"

#include <functional>

namespace stickle::boosters {

/// Turns the sums of the trees, [rows, columns], into a matrix of predictions.
using Link = std::function<onnx::Tensor(const onnx::Tensor &margins)>;

struct Booster {
  StringRef library;
  /// What the library computes in.
  onnx::DType dtype;
  int64_t featureCount = 0;
  /// Empty if the model has none.
  std::vector<std::string> featureNames;
  forest::Forest forest;
  /// If there are any, they take the place of the forest's weights.
  std::optional<LinearLeaves> linearLeaves;
  Link link;
  /// As Categories.h gives them.
  DictionaryAttr categories;
};

/// Takes JSON or UBJSON.
Booster readXGBoost(StringRef contents);
Booster readLightGbm(StringRef text);

} // namespace stickle::boosters
