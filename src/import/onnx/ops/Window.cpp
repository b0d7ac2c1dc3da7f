#include "import/onnx/ops/Window.h"

namespace stickle::onnx {

Integers perAxis(Node &node, StringRef name, int64_t count, int64_t least) {
  Integers numbers = node.integers(name, Integers());
  if (numbers.empty())
    numbers.assign(count, least);
  if (numbers.size() != count)
    refuse("attribute '{0}' has {1} entries, but needs {2}", name, numbers.size(), count);
  for (int64_t number : numbers)
    if (number < least || !llvm::isInt<32>(number))
      refuse("attribute '{0}' cannot hold {1}", name, number);
  return numbers;
}

Window::Window(const Shape &taps)
    : SlidingWindow{taps, Integers(taps.size(), 1), Integers(taps.size(), 1)}, low(rank(), 0),
      high(low) {
  for (const Size &size : kernel)
    require(Scalar(size) > 0, "the window cannot have size {}", size);
}

Window::Window(Node &node, const Shape &taps) : Window(taps) {
  strides = perAxis(node, "strides", rank(), 1);
  dilations = perAxis(node, "dilations", rank(), 1);
  autoPad = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  Integers pads = perAxis(node, "pads", 2 * rank(), 0);
  if (autoPad != "NOTSET")
    return;
  low = toShape(ArrayRef(pads).take_front(rank()));
  high = toShape(ArrayRef(pads).take_back(rank()));
}

void Window::slideOver(const Shape &input, bool ceilMode) {
  output.clear();
  for (auto [axis, size, stride] : llvm::enumerate(input, strides)) {
    if (autoPad.starts_with("SAME")) {
      output.push_back(size.ceilDiv(stride));
      Size total = Size::max((output.back() - 1) * stride + extent(axis) - size, 0);
      low[axis] = autoPad == "SAME_UPPER" ? total.floorDiv(2) : total.ceilDiv(2);
      high[axis] = total - low[axis];
      continue;
    }
    Size padded = low[axis] + size + high[axis], slack = padded - extent(axis);
    // Rounding up never adds a window that starts in the padding at the end.
    output.push_back(ceilMode
                         ? Size::min(slack.ceilDiv(stride) + 1, (low[axis] + size).ceilDiv(stride))
                         : countPositions(axis, padded));
    require(Scalar(output.back()) >= Size::min(size, !mayGiveNothing),
            "a window of {} does not fit in a padded size of {}", {extent(axis), padded});
  }
}

Tensor Window::pad(const Tensor &input, const Scalar &filler) const {
  Shape none(input.rank() - rank(), 0);
  return input.pad(join({none, low}), join({none, high}), filler);
}

} // namespace stickle::onnx
