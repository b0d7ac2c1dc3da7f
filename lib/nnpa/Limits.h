// The generations of the accelerator, and how large their operands may be.
#pragma once

#include "lib/nnpa/StickLayout.h"

#include <optional>
#include <string_view>

namespace stickle::nnpa {

enum class Level : uint32_t { Z16 = 16, Z17 = 17 };
constexpr Level kLevels[] = {Level::Z16, Level::Z17};

constexpr const char *nameOf(Level level) { return level == Level::Z16 ? "z16" : "z17"; }

constexpr std::optional<Level> parseLevel(std::string_view name) {
  for (Level level : kLevels)
    if (name == nameOf(level))
      return level;
  return std::nullopt;
}

/// The largest size of each transformed dimension.
constexpr StickShape maxShape(Level level) {
  return level == Level::Z16 ? StickShape{32768, 32768, 32768, 32768}
                             : StickShape{32768, 32768, 1048576, 2097152};
}

/// Padding included, at both levels.
constexpr int64_t kMaxTensorBytes = int64_t{1} << 32;

constexpr bool fitsDimensions(const StickShape &shape, Level level) {
  StickShape max = maxShape(level);
  return shape.dim4 >= 1 && shape.dim4 <= max.dim4 && shape.dim3 >= 1 && shape.dim3 <= max.dim3 &&
         shape.dim2 >= 1 && shape.dim2 <= max.dim2 && shape.dim1 >= 1 && shape.dim1 <= max.dim1;
}

/// Whether the accelerator takes this tensor whole. It takes no empty one.
constexpr bool fits(const StickLayout &layout, Level level) {
  const StickShape &shape = layout.shape;
  // Divides, because the size of the largest shape overflows.
  return fitsDimensions(shape, level) &&
         layout.sticksPerRow() * layout.stripBytes() <= kMaxTensorBytes / (shape.dim4 * shape.dim3);
}

/// The padded gates of a recurrent layer lie side by side in 32768 columns.
constexpr int64_t maxHiddenSize(int gates) {
  return maxShape(Level::Z16).dim1 / gates / kStickElements * kStickElements;
}

/// Limits along each spatial axis, at both levels.
struct WindowLimits {
  int64_t kernel;
  int64_t stride;
  int64_t input;
  /// With zero strides the kernel covers the whole input, and only this limit applies.
  int64_t wholeInputKernel;
};
constexpr WindowLimits kPoolLimits = {64, 30, 1024, 1024};
/// A convolution's input is bounded by `maxShape` alone.
constexpr WindowLimits kConvLimits = {64, 13, INT64_MAX, 448};

/// What zdnn_get_max_runnable_version reports.
constexpr uint32_t maxRunnableVersion(Level level) {
  return level == Level::Z16 ? 0x0100FF : 0x0101FF;
}

} // namespace stickle::nnpa
