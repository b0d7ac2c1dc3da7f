// Convolution and pooling. An image past the limits is split into overlapping pieces, each with its
// share of the padding written out.
#include "runtime/zdnn/Calls.h"
#include "runtime/zdnn/Pieces.h"

namespace stickle::runtime::zdnn {
namespace {

constexpr nnpa::DLFloat16 kLowest = nnpa::toDLFloat16(-nnpa::kDLFloat16Max);

/// A sliding window over `input`. Its spatial axes are numbered as the tensor's, 1 and 2.
struct Window {
  Tensor input;
  const int64_t *numbers;
  zdnn_pool_padding padding;
  int64_t largestInput;
  /// Of a convolution; zeros for a pool, whose channels stay apart.
  int64_t blockChannels = 0, blockFilters = 0;

  uint32_t kernel(size_t axis) const { return numbers[axis - 1]; }
  uint32_t stride(size_t axis) const { return numbers[axis + 1]; }
  int64_t count(size_t axis) const { return numbers[axis + 3]; }
  int64_t reach(size_t axis, int64_t windows) const {
    return (windows - 1) * stride(axis) + kernel(axis);
  }

  bool hasRightCount(size_t axis) const {
    int64_t starts = input.sizes[axis] - (padding == SAME_PADDING ? 0 : kernel(axis) - 1);
    return stride(axis) == 0 ? count(axis) == 1 && input.sizes[axis] == kernel(axis)
                             : count(axis) == nnpa::ceilDiv(starts, stride(axis));
  }
  bool isWhole(const Box &tile) const {
    return tile.sizes[1] == count(1) && tile.sizes[2] == count(2) &&
           (stride(1) == 0 || std::max(input.sizes[1], input.sizes[2]) <= largestInput);
  }
  zdnn_pool_padding paddingOf(const Box &tile) const {
    return isWhole(tile) ? padding : VALID_PADDING;
  }

  /// What a tile of the output reads.
  Box inputOf(const Box &tile) const {
    Box box = tile;
    if (blockFilters) {
      box.origin[3] = tile.origin[3] / blockFilters * blockChannels;
      box.sizes[3] = std::min(blockChannels, input.sizes[3] - box.origin[3]);
    }
    for (size_t axis : {1, 2}) {
      int64_t excess = std::max<int64_t>(reach(axis, count(axis)) - input.sizes[axis], 0);
      box.origin[axis] = isWhole(tile) ? 0 : tile.origin[axis] * stride(axis) - excess / 2;
      box.sizes[axis] = isWhole(tile) ? input.sizes[axis] : reach(axis, tile.sizes[axis]);
    }
    return box;
  }

  /// Visits a box of the input and the box of the output that it gives.
  template <typename Visit> void forEachTile(Task &task, const Tensor &output, Visit visit) const {
    if (std::ranges::min(output.sizes) > 0 && !(hasRightCount(1) && hasRightCount(2)))
      return task.fail(STICKLE_ERROR_INPUT, "the window does not fit the input and output sizes");
    bool hasBlocks = blockFilters && blockFilters < output.sizes[3];
    auto fit = [&](const Sizes &sizes) {
      // One block of one image is consecutive, and so needs no copy.
      if (hasBlocks && (sizes[0] > 1 || sizes[3] > blockFilters))
        return false;
      Sizes read = inputOf({{}, sizes}).sizes;
      return fits(sizes, task.level()) && fits(read, task.level()) &&
             std::max(read[1], read[2]) <= largestInput;
    };
    zdnn::forEachTile(task, output.sizes, {1, 1, 1, blockFilters ? blockFilters : kColumnStep}, fit,
                      [&](const Box &tile) { visit(inputOf(tile), tile); });
  }
};

} // namespace

extern "C" {
int32_t stickleZdnnConvolution(Call *call, const char *node, int64_t images, int64_t height,
                               int64_t width, int64_t channels, int64_t filters,
                               int64_t blockChannels, int64_t blockFilters, int64_t padding,
                               int64_t activation, float clip, const int64_t *numbers,
                               const char *x, const char *kernel, const char *bias, char *out) {
  Window window{{{images, height, width, channels}, x},
                numbers,
                static_cast<zdnn_pool_padding>(padding),
                nnpa::kConvLimits.input,
                blockChannels,
                blockFilters};
  Tensor output{{images, window.count(1), window.count(2), filters}, out};
  Tensor weights{.sizes = {window.kernel(1), window.kernel(2), blockChannels, filters},
                 .data = kernel,
                 .format = ZDNN_FORMAT_4DKERNEL,
                 .layout = ZDNN_HWCK};
  Task task(call, node,
            2 * images * window.count(1) * window.count(2) * weights.sticks().shape.elementCount());
  if (blockChannels > 0 && blockFilters > 0 &&
      nnpa::ceilDiv(channels, blockChannels) != nnpa::ceilDiv(filters, blockFilters))
    task.fail(STICKLE_ERROR_INPUT, "the channels and the filters differ in their number of blocks");
  window.forEachTile(task, output, [&](const Box &read, const Box &tile) {
    Sizes first{0, 0, 0, tile.origin[3]};
    Box taps{first, {window.kernel(1), window.kernel(2), read.sizes[3], tile.sizes[3]}};
    task.run(&Library::Conv2D, Piece(task, window.input, read), Piece(task, weights, taps),
             Piece(task, {{1, 1, 1, filters}, bias}, {first, {1, 1, 1, tile.sizes[3]}}),
             window.paddingOf(tile), window.stride(1), window.stride(2),
             static_cast<zdnn_conv2d_act>(activation), clip == 0 ? nullptr : &clip,
             Piece(task, output, tile, Piece::Write));
  });
  return task.status;
}

int32_t stickleZdnnPool(Call *call, const char *node, nnpa::OpKind op, int64_t images,
                        int64_t height, int64_t width, int64_t channels, int64_t padding,
                        const int64_t *numbers, const char *x, char *out) {
  Window window{{{images, height, width, channels}, x},
                numbers,
                static_cast<zdnn_pool_padding>(padding),
                nnpa::kPoolLimits.input};
  Tensor output{{images, window.count(1), window.count(2), channels}, out};
  bool isMean = op == nnpa::OpKind::AvgPool2D;
  Task task(call, node, output.sticks().shape.elementCount() * window.kernel(1) * window.kernel(2));
  window.forEachTile(task, output, [&](const Box &read, const Box &tile) {
    if (isMean && window.paddingOf(tile) != window.padding)
      return task.fail(STICKLE_ERROR_ACCELERATOR,
                       "SAME_PADDING averages take images of at most {} a side",
                       &window.largestInput);
    task.select<nnpa::OpFamily::Pool>(op, [&](auto function) {
      task.run(function, Piece(task, window.input, read, Piece::Read, kLowest),
               window.paddingOf(tile), window.kernel(1), window.kernel(2), window.stride(1),
               window.stride(2), Piece(task, output, tile, Piece::Write));
    });
  });
  return task.status;
}
}
} // namespace stickle::runtime::zdnn
