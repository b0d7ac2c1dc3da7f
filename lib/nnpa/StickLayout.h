// Where the elements of a stickified tensor lie. A stick is 128 bytes of neighbours along dim1, and
// a page is 32 sticks of neighbours along dim2. As dense arrays, the three formats are
//
//   feature  [dim4][dim1 / L][dim3][dim2 / 32][32][L]        L = 128 / element size
//   kernel   [dim1 / 64][dim4][dim3][dim2 / 32][32][64]      DLFLOAT16
//   weights  [dim4][dim1 / 64][dim3][dim2 / 64][32][64][2]   int8, two rows interleaved
#pragma once

#include "zdnn.h"

#include <cstdint>

namespace stickle::nnpa {

constexpr int64_t kStickBytes = 128;
constexpr int64_t kSticksPerPage = 32;
/// Also the alignment of every buffer.
constexpr int64_t kPageBytes = kStickBytes * kSticksPerPage;
/// The number of DLFLOAT16 values in a stick.
constexpr int64_t kStickElements = 64;

constexpr int64_t ceilDiv(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t padToStick(int64_t count) {
  return ceilDiv(count, kStickElements) * kStickElements;
}

/// The four sizes that the accelerator sees; dim1 is the innermost.
struct StickShape {
  int64_t dim4 = 1, dim3 = 1, dim2 = 1, dim1 = 1;

  constexpr int64_t elementCount() const { return dim4 * dim3 * dim2 * dim1; }
  constexpr bool operator==(const StickShape &) const = default;
};

/// The rank of a user's tensor; 0 for the concatenated layouts, which no user's tensor has.
constexpr int rankOf(zdnn_data_layouts layout) {
  switch (layout) {
  case ZDNN_1D:
    return 1;
  case ZDNN_2D:
  case ZDNN_2DS:
    return 2;
  case ZDNN_3D:
  case ZDNN_3DS:
    return 3;
  case ZDNN_4D:
  case ZDNN_4DS:
  case ZDNN_NHWC:
  case ZDNN_NCHW:
  case ZDNN_HWCK:
    return 4;
  default:
    return 0;
  }
}

/// The transformed shape of a user's tensor, given its `rankOf(layout)` sizes, outermost first.
constexpr StickShape transformedShape(zdnn_data_layouts layout, const int64_t *sizes) {
  switch (layout) {
  case ZDNN_1D:
    return {1, 1, 1, sizes[0]};
  case ZDNN_2D:
    return {1, 1, sizes[0], sizes[1]};
  case ZDNN_2DS:
    return {sizes[0], 1, 1, sizes[1]};
  case ZDNN_3D:
    return {1, sizes[0], sizes[1], sizes[2]};
  case ZDNN_3DS:
    return {sizes[0], 1, sizes[1], sizes[2]};
  case ZDNN_4DS: // (steps, directions, batch, hidden): each direction starts a new stick.
    return {sizes[0], 1, sizes[2], sizes[1] == 1 ? sizes[3] : sizes[1] * padToStick(sizes[3])};
  case ZDNN_NCHW:
    return {sizes[0], sizes[2], sizes[3], sizes[1]};
  default:
    return {sizes[0], sizes[1], sizes[2], sizes[3]};
  }
}

constexpr int kLstmGates = 4;
constexpr int kGruGates = 3;

/// The number of gates that a recurrent layer's layout holds side by side; 0 for the others.
constexpr int gatesOf(zdnn_data_layouts layout) {
  if (layout == ZDNN_FICO || layout == ZDNN_BIDIR_FICO)
    return kLstmGates;
  return layout == ZDNN_ZRH || layout == ZDNN_BIDIR_ZRH ? kGruGates : 0;
}

/// Whether these are the weights of a layer that follows a bidirectional one.
constexpr bool hasSplitRows(zdnn_data_layouts layout) {
  return layout == ZDNN_BIDIR_FICO || layout == ZDNN_BIDIR_ZRH;
}

/// The transformed shape of `gates` matrices (directions, rows, hidden) side by side, each starting
/// a new stick; a bias has one row. With `splitRows` the second half of the rows starts at a
/// multiple of 64 too, so that they line up with the output of a bidirectional layer.
constexpr StickShape concatenatedShape(int gates, int64_t directions, int64_t rows, int64_t hidden,
                                       bool splitRows = false) {
  return {directions, 1, splitRows ? 2 * padToStick(rows / 2) : rows, gates * padToStick(hidden)};
}

struct StickLayout {
  StickShape shape;
  zdnn_data_formats format = ZDNN_FORMAT_4DFEATURE;
  /// 2 for DLFLOAT16, 1 for int8, 4 for int32.
  int64_t elementBytes = 2;

  constexpr int64_t rowsPerStick() const { return format == ZDNN_FORMAT_4DWEIGHTS ? 2 : 1; }
  constexpr int64_t columnsPerStick() const { return kStickBytes / elementBytes / rowsPerStick(); }
  constexpr int64_t sticksPerRow() const { return ceilDiv(shape.dim1, columnsPerStick()); }

  /// The size of a strip: the pages that hold all of dim2, one stick wide.
  constexpr int64_t stripBytes() const {
    return ceilDiv(shape.dim2, kSticksPerPage * rowsPerStick()) * kPageBytes;
  }

  /// The offset of the strip that holds stick number `stick` of each row of matrix (i4, i3).
  constexpr int64_t stripOffset(int64_t i4, int64_t i3, int64_t stick) const {
    int64_t outer =
        format == ZDNN_FORMAT_4DKERNEL ? stick * shape.dim4 + i4 : i4 * sticksPerRow() + stick;
    return (outer * shape.dim3 + i3) * stripBytes();
  }

  constexpr int64_t byteOffset(int64_t i4, int64_t i3, int64_t i2, int64_t i1) const {
    int64_t slot = i1 % columnsPerStick() * rowsPerStick() + i2 % rowsPerStick();
    return stripOffset(i4, i3, i1 / columnsPerStick()) + i2 / rowsPerStick() * kStickBytes +
           slot * elementBytes;
  }

  /// The size of the buffer, padding included.
  constexpr int64_t byteSize() const {
    return shape.dim4 * shape.dim3 * sticksPerRow() * stripBytes();
  }
};

/// The size of the work area of zdnn_lstm or zdnn_gru: the input products of every step, the hidden
/// products of one, and two states.
constexpr int64_t rnnWorkAreaBytes(int gates, int64_t directions, int64_t steps, int64_t batch,
                                   int64_t hidden) {
  return StickLayout{{directions * (gates * (steps + 1) + 2), 1, batch, hidden}}.byteSize();
}

} // namespace stickle::nnpa
