#include "import/onnx/values/SizeNames.h"

#include "import/Limits.h"

namespace stickle::onnx {

Size SizeNames::shorten(const Size &size) {
  if (size.constant())
    return size;
  auto named = std::ranges::find(names, size, &std::pair<Size, Size>::first);
  if (named != names.end())
    return named->second;
  std::optional<Size> name = nameIfLong(builder(), size);
  return name ? names.emplace_back(size, *name).second : size;
}

Tensor SizeNames::shorten(const Tensor &tensor) {
  if (!tensor.isKnown())
    return tensor.reshape(
        llvm::map_to_vector(tensor.shape(), [&](const Size &size) { return shorten(size); }));
  Scalars elements = tensor.elements();
  bool changed = false;
  for (Scalar &element : elements) {
    if (!element.expression())
      continue;
    if (Size name = shorten(element.size()); name != element.size()) {
      element = element.isKnownNonNegative() ? Scalar::dimension(name) : name;
      changed = true;
    }
  }
  return changed ? Tensor::of(elements, tensor.dtype(), tensor.shape()) : tensor;
}

} // namespace stickle::onnx
