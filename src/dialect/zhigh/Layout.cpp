#include "dialect/zhigh/Layout.h"

namespace stickle::nnpa {
namespace {

/// In the order of the enumerations.
constexpr StringLiteral kLayoutNames[] = {"1D",  "2D",   "2DS",  "3D",   "3DS",  "ZRH",  "4D",
                                          "4DS", "NHWC", "NCHW", "FICO", "HWCK", "BZRH", "BFICO"};
constexpr StringLiteral kQuantizationNames[] = {"UNDEFINED", "DLFLOAT16", "INT8", "WEIGHTS"};

template <typename Enum> std::optional<Enum> lookUp(ArrayRef<StringLiteral> names, StringRef name) {
  for (auto [position, known] : llvm::enumerate(names))
    if (known.equals_insensitive(name))
      return static_cast<Enum>(position);
  return std::nullopt;
}

} // namespace

std::optional<Layout> parseLayout(StringRef name) { return lookUp<Layout>(kLayoutNames, name); }
std::optional<Quantization> parseQuantization(StringRef name) {
  return lookUp<Quantization>(kQuantizationNames, name);
}
StringRef nameOf(Layout layout) { return kLayoutNames[layout]; }
StringRef nameOf(Quantization quantization) {
  return kQuantizationNames[llvm::to_underlying(quantization)];
}

bool admitsRank(Layout layout, int64_t rank) {
  return gatesOf(layout) ? rank == 2 || rank == 3 : rank == rankOf(layout);
}

std::optional<Layout> layoutForRank(int64_t rank) {
  constexpr Layout kLayouts[] = {ZDNN_1D, ZDNN_2D, ZDNN_3DS, ZDNN_4D};
  return rank >= 1 && rank <= 4 ? std::optional(kLayouts[rank - 1]) : std::nullopt;
}

std::optional<Layout> namedLayout(Operation *op, int64_t rank) {
  auto name = op->getAttrOfType<StringAttr>("layout");
  std::optional<Layout> layout = name ? parseLayout(name) : layoutForRank(rank);
  return layout && admitsRank(*layout, rank) ? layout : std::nullopt;
}

Shape stickShapeOf(Layout layout, ArrayRef<Size> logical) {
  if (int gates = gatesOf(layout)) {
    Size rows = logical.size() == 3 ? logical[1] : 1;
    if (logical.size() == 3 && hasSplitRows(layout))
      rows = rows.floorDiv(2).roundUp(kStickElements) * 2;
    return {logical[0], 1, rows, logical.back().floorDiv(gates).roundUp(kStickElements) * gates};
  }
  if (layout == ZDNN_4DS)
    return {logical[0] * logical[1], 1, logical[2], logical[3]};
  if (layout == ZDNN_HWCK)
    return {1, logical[0] * logical[1], logical[2], logical[3]};

  // The other layouts only place axes among ones, so marked axes show where each goes.
  constexpr int64_t kMarks[] = {2, 3, 4, 5};
  StickShape marked = transformedShape(layout, kMarks);
  auto unmark = [&](int64_t mark) { return mark == 1 ? 1 : logical[mark - kMarks[0]]; };
  return {unmark(marked.dim4), unmark(marked.dim3), unmark(marked.dim2), unmark(marked.dim1)};
}

Shape physicalShapeOf(ArrayRef<Size> stickShape, Quantization quantization) {
  int64_t columns = quantization == Quantization::Int8 ? kStickBytes : kStickElements;
  Shape shape{stickShape[0], stickShape[3].ceilDiv(columns), stickShape[1]};
  if (quantization == Quantization::Weights)
    shape.append({stickShape[2].ceilDiv(2 * kSticksPerPage) * kSticksPerPage, columns, 2});
  else
    shape.append({stickShape[2].roundUp(kSticksPerPage), columns});
  return shape;
}

Size layerWorkAreaBytes(int gates, const Size &directions, const Size &steps, const Size &batch,
                        const Size &hidden) {
  int64_t fixed = rnnWorkAreaBytes(gates, 1, 0, 1, 1);
  int64_t perStep = rnnWorkAreaBytes(gates, 1, 1, 1, 1) - fixed;
  return directions * (steps * perStep + fixed) * batch.ceilDiv(kSticksPerPage) *
         hidden.ceilDiv(kStickElements);
}

} // namespace stickle::nnpa
