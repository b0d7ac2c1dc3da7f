#include "cpu/Lines.h"

#include "mlir/Analysis/FlatLinearValueConstraints.h"

namespace stickle::cpu {

std::optional<DirectProduct> matchByLines(const Stage &stage) {
  if (!stage.is<DirectProduct>())
    return std::nullopt;
  DirectProduct product = std::get<DirectProduct>(stage.schedule);
  SmallVector<unsigned> loops = nn::loopsOf(nn::resultMapOf(product.op));
  if (loops.size() != 4 || stage.domain() != product.sizesOf(loops) ||
      product.rows.back() != loops[2] || product.column != loops[3])
    return std::nullopt;
  product.outer = {loops[0], loops[1]};
  product.rows = {loops[2]};
  return product;
}

std::optional<LineWindow> LineWindow::match(const Stage &stage, const OpSet &inlined) {
  std::optional<DirectProduct> product = matchByLines(stage);
  if (!product)
    return std::nullopt;
  AffineMap map = product->mapOf(product->left);
  auto [imageLoop, lineLoop] = std::pair(product->outer[0], product->outer[1]);
  if (map.getNumResults() != 4 || map.getResult(0) != getAffineDimExpr(imageLoop, map.getContext()))
    return std::nullopt;

  // The window's extent is how far the other loops can move the line.
  LineWindow window{.image = product->left.operand->get(), .lines = 1, .stride = 0};
  SmallVector<int64_t> steps;
  if (failed(getFlattenedAffineExpr(map.getResult(1), map.getNumDims(), 0, &steps)) ||
      steps.size() != map.getNumDims() + 1 || steps.pop_back_val() != 0)
    return std::nullopt;
  std::swap(window.stride, steps[lineLoop]);
  for (auto [step, size] : llvm::zip_equal(steps, product->loopSizes)) {
    if (step < 0 || (step > 0 && !size.constant()))
      return std::nullopt;
    window.lines += step * (size.estimate() - 1);
  }

  auto pad = window.image.getDefiningOp<tensor::PadOp>();
  if (pad && inlined.contains(pad) && pad->hasOneUse() && isZeroInteger(pad.getMixedLowPad()[0]) &&
      isZeroInteger(pad.getMixedHighPad()[0])) {
    window.image = pad.getSource();
    window.padding = Size::of(pad.getMixedLowPad()[1]);
  }
  if (!window.image.hasOneUse() || window.stride < 1 || window.lines < 1)
    return std::nullopt;
  return window;
}

} // namespace stickle::cpu
