#include "import/onnx/ops/ClassLabels.h"

#include "import/onnx/ops/Indexing.h"

namespace stickle::onnx {

int64_t countClasses(Node &node, StringRef integerList) {
  if (!node.texts("classlabels_strings").empty())
    refuse("labels that are strings are not supported");
  int64_t count = node.integers(integerList, Integers()).size();
  if (count == 0)
    refuse("it lists no labels in attribute '{0}' or 'classlabels_strings'", integerList);
  return count;
}

GraphValue chooseLabels(Node &node, StringRef integerList, const Tensor &classes) {
  Tensor labels = Tensor::of(llvm::to_vector_of<Scalar>(node.integers(integerList)));
  return gatherWith(labels.shape(), classes, 0,
                    [&](const Scalars &place) { return labels.at(place); });
}

} // namespace stickle::onnx
