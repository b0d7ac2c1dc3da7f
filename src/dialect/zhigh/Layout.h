// The layouts of stickified tensors, on symbolic sizes.
#pragma once

#include "lib/nnpa/Limits.h"
#include "size/Size.h"

namespace stickle::nnpa {

using nn::Shape;
using nn::Size;
using Layout = zdnn_data_layouts;

/// The permutations between NCHW and NHWC.
constexpr int64_t kToChannelsLast[] = {0, 2, 3, 1}, kToChannelsFirst[] = {0, 3, 1, 2};

enum class Quantization { Undefined, DLFloat16, Int8, Weights };

/// Names are read in any case and written in upper case.
std::optional<Layout> parseLayout(StringRef name);
std::optional<Quantization> parseQuantization(StringRef name);
StringRef nameOf(Layout layout);
StringRef nameOf(Quantization quantization);

constexpr bool holdsBytes(Quantization quantization) {
  return quantization == Quantization::Int8 || quantization == Quantization::Weights;
}

bool admitsRank(Layout layout, int64_t rank);
/// The usual layout for a rank from 1 to 4.
std::optional<Layout> layoutForRank(int64_t rank);
/// The `layout` attribute of `op`, or else the usual layout; nothing if that does not admit `rank`.
std::optional<Layout> namedLayout(Operation *op, int64_t rank);

/// The four sizes of the tensor in zDNN's feature format that has the same bytes as a tensor of
/// this layout and logical shape. So the compiler needs one addressing rule for all layouts.
Shape stickShapeOf(Layout layout, ArrayRef<Size> logical);
/// The sizes of the dense tensor that is the buffer; lib/nnpa/StickLayout.h draws it.
Shape physicalShapeOf(ArrayRef<Size> stickShape, Quantization quantization = {});

/// rnnWorkAreaBytes, on symbolic sizes.
Size layerWorkAreaBytes(int gates, const Size &directions, const Size &steps, const Size &batch,
                        const Size &hidden);

} // namespace stickle::nnpa
