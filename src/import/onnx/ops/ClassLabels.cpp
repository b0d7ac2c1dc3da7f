#include "import/onnx/ops/ClassLabels.h"

#include "import/onnx/ops/Indexing.h"
#include "import/onnx/values/Strings.h"

namespace stickle::onnx {

int64_t countClasses(Node &node, StringRef integerList) {
  size_t strings = node.texts("classlabels_strings").size();
  size_t integers = node.integers(integerList, Integers()).size();
  if (strings + integers == 0)
    refuse("it lists no labels in attribute '{0}' or 'classlabels_strings'", integerList);
  return static_cast<int64_t>(strings ? strings : integers);
}

GraphValue chooseLabels(Node &node, StringRef integerList, const Tensor &classes) {
  SmallVector<StringRef> strings = node.texts("classlabels_strings");
  Tensor labels = strings.empty()
                      ? Tensor::of(llvm::to_vector_of<Scalar>(node.integers(integerList)))
                      : stringsOf(strings);
  return gatherWith(labels.shape(), classes, 0,
                    [&](const Scalars &place) { return labels.at(place); });
}

} // namespace stickle::onnx
