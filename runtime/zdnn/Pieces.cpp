#include "runtime/zdnn/Pieces.h"

#include "runtime/model/Heap.h"

#include <cstring>

namespace stickle::runtime::zdnn {
namespace {

bool isConsecutive(const Tensor &tensor, const Box &box) {
  auto isWhole = [&](size_t axis) {
    return box.origin[axis] == 0 && box.sizes[axis] == tensor.sizes[axis];
  };
  if (!isWhole(1) || !isWhole(2))
    return false;
  // A kernel's sticks of columns lie outside dim4, and other tensors' inside it.
  return tensor.format == ZDNN_FORMAT_4DKERNEL ? isWhole(0) : isWhole(3) || box.sizes[0] == 1;
}

} // namespace

void copy(const Tensor &from, const Box &box, const Tensor &to, const Sizes &origin) {
  nnpa::StickLayout source = from.sticks(), target = to.sticks();
  auto first = [&](size_t axis) { return std::max<int64_t>(-box.origin[axis], 0); };
  auto last = [&](size_t axis) {
    return std::min(box.sizes[axis], from.sizes[axis] - box.origin[axis]);
  };
  int64_t row = first(2), sticks = nnpa::ceilDiv(last(2) - row, source.rowsPerStick());
  if (sticks <= 0)
    return;
  for (int64_t outer = 0; outer < box.sizes[0]; ++outer)
    for (int64_t column = 0; column < box.sizes[3]; column += source.columnsPerStick())
      for (int64_t inner = first(1); inner < last(1); ++inner) {
        auto offset = [&](const nnpa::StickLayout &layout, const Sizes &base) {
          return layout.byteOffset(base[0] + outer, base[1] + inner, base[2] + row,
                                   base[3] + column);
        };
        memcpy(to.writable() + offset(target, origin), from.data + offset(source, box.origin),
               sticks * nnpa::kStickBytes);
      }
}

Piece::Piece(Task &task, const Tensor &whole, const Box &box, Use use, nnpa::DLFloat16 padding)
    : whole(whole), part(whole), origin(box.origin) {
  part.sizes = box.sizes;
  int64_t bytes = part.sticks().byteSize();
  isCopy = use == Snapshot || use == Scratch || !isConsecutive(whole, box);
  if (isCopy)
    part.data = static_cast<char *>(allocateAligned(bytes, nnpa::kPageBytes));
  if (!isCopy) {
    part.data += whole.sticks().byteOffset(origin[0], 0, 0, origin[3]);
  } else if (!part.data) {
    task.fail(STICKLE_ERROR_MEMORY, "out of memory: cannot allocate {} bytes", &bytes);
  } else if (use == Write) {
    writesBack = true;
  } else {
    std::fill_n(reinterpret_cast<nnpa::DLFloat16 *>(part.writable()), bytes / 2, padding);
    if (use != Scratch)
      copy(whole, box, part, {});
  }

  auto size = [&](size_t axis) { return static_cast<uint32_t>(part.sizes[axis]); };
  descriptor = {part.layout, part.format, part.type, size(0), size(1), size(2), size(3)};
  userDescriptor = {ZDNN_NHWC, ZDNN_FORMAT_4DFEATURE, FP32, size(0), size(1), size(2), size(3)};
  ztensor.pre_transformed_desc = &userDescriptor;
  ztensor.transformed_desc = &descriptor;
  ztensor.buffer_size = bytes;
  ztensor.buffer = part.writable();
  ztensor.is_transformed = use != Write;
  ztensor.rec_scale = part.recScale;
  ztensor.offset = part.offset;
}

Piece::~Piece() {
  if (writesBack)
    copy(part, part.all(), whole, origin);
  if (isCopy)
    free(part.writable());
}

} // namespace stickle::runtime::zdnn
