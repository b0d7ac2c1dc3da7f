// Splits tensors that the accelerator cannot take whole. One that fits is a single piece, which
// costs nothing.
#pragma once

#include "lib/nnpa/DLFloat16.h"
#include "runtime/zdnn/Library.h"

#include <algorithm>
#include <array>

namespace stickle::runtime::zdnn {

using Sizes = std::array<int64_t, 4>;

/// In a stickified tensor, a box's columns start on a stick.
struct Box {
  Sizes origin, sizes;
};

struct Tensor {
  Sizes sizes;
  const char *data = nullptr;
  zdnn_data_formats format = ZDNN_FORMAT_4DFEATURE;
  zdnn_data_types type = ZDNN_DLFLOAT16;
  zdnn_data_layouts layout = ZDNN_NHWC;
  float recScale = 0, offset = 0;

  nnpa::StickLayout sticks() const {
    return {{sizes[0], sizes[1], sizes[2], sizes[3]}, format, type == ZDNN_DLFLOAT16 ? 2 : 1};
  }
  /// For an output, or a copy.
  char *writable() const { return const_cast<char *>(data); }
  Box all() const { return {{}, sizes}; }
};

/// Whether the accelerator takes DLFLOAT16 of these sizes whole.
inline bool fits(const Sizes &sizes, nnpa::Level level) {
  return nnpa::fits(Tensor{sizes}.sticks(), level);
}

/// Copies the rows of `box` that lie within `from`.
void copy(const Tensor &from, const Box &box, const Tensor &to, const Sizes &origin);

/// A box of a tensor as zDNN takes it: in place if its bytes are consecutive, else as a copy.
class Piece {
public:
  enum Use {
    Read,
    /// A copy is written back when the piece ends.
    Write,
    /// Always a copy.
    Snapshot,
    /// Zeros of the box's sizes, apart from the tensor.
    Scratch,
  };

  /// Where a box that is read lies outside the tensor, it holds `padding`.
  Piece(Task &task, const Tensor &whole, const Box &box, Use use = Read,
        nnpa::DLFloat16 padding = 0);
  Piece(Task &task, const Tensor &whole, Use use = Read) : Piece(task, whole, whole.all(), use) {}
  Piece(const Piece &) = delete;
  ~Piece();

  operator zdnn_ztensor *() { return &ztensor; }
  const Tensor &tensor() const { return part; }

private:
  Tensor whole, part;
  Sizes origin;
  bool isCopy = false, writesBack = false;
  zdnn_tensor_desc userDescriptor, descriptor;
  zdnn_ztensor ztensor{};
};

/// Steps along columns are multiples of this, so that they start on a stick of any type.
constexpr int64_t kColumnStep = nnpa::kStickBytes;

/// Covers `extents` with boxes whose sizes `fit`, and visits them in row-major order. Along each
/// axis a box is whole or a multiple of `granules`. The first axis is split first, since that
/// needs no copy.
template <typename Fits, typename Visit>
void forEachTile(Task &task, const Sizes &extents, const Sizes &granules, Fits fit, Visit visit) {
  if (std::ranges::min(extents) <= 0)
    return;
  auto halve = [&](Sizes sizes, size_t axis) {
    sizes[axis] =
        std::min(sizes[axis], nnpa::ceilDiv(sizes[axis], 2 * granules[axis]) * granules[axis]);
    return sizes;
  };
  Sizes steps = extents;
  if (!fit(steps)) {
    // From the least box, each axis in turn grows as far as it can, the last one first.
    for (size_t axis = 0; axis < steps.size(); ++axis)
      steps[axis] = std::min(extents[axis], granules[axis]);
    if (!fit(steps))
      return task.fail(STICKLE_ERROR_ACCELERATOR, "a size is past the accelerator's limits");
    for (size_t axis = steps.size(); axis-- > 0;)
      for (steps[axis] = extents[axis]; !fit(steps);)
        steps = halve(steps, axis);
  }

  for (Sizes origin{}; origin[0] < extents[0] && task.status == STICKLE_OK;) {
    Box box{origin, steps};
    for (size_t axis = 0; axis < steps.size(); ++axis)
      box.sizes[axis] = std::min(steps[axis], extents[axis] - origin[axis]);
    visit(box);
    for (size_t axis = steps.size(); axis-- > 0;) {
      origin[axis] += steps[axis];
      if (origin[axis] < extents[axis] || axis == 0)
        break;
      origin[axis] = 0;
    }
  }
}

} // namespace stickle::runtime::zdnn
