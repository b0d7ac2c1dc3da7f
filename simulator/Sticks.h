// A stickified buffer seen as rows of floats. Every operation reads and writes through this view,
// so none sees padding, and NINF is NaN in all of them.
#pragma once

#include "lib/nnpa/StickLayout.h"

#include <cstddef>
#include <span>
#include <vector>

namespace stickle::sim {

nnpa::StickShape shapeOf(const zdnn_tensor_desc &descriptor);
nnpa::StickLayout layoutOf(const nnpa::StickShape &shape, zdnn_data_types type,
                           zdnn_data_formats format);

/// A part of a row: `count` elements from `begin`.
struct Span {
  int64_t begin, count;
};

using Row = std::span<float>;

struct RowIndex {
  int64_t i4, i3, i2;
};

class Sticks {
public:
  /// Checks nothing but the pointers. The other members need a shape within the machine's limits.
  Sticks(const zdnn_ztensor *tensor);
  Sticks(void *buffer, const nnpa::StickShape &shape, zdnn_data_types type = ZDNN_DLFLOAT16,
         zdnn_data_formats format = ZDNN_FORMAT_4DFEATURE);

  nnpa::StickLayout layout() const { return layoutOf(shape, type, format); }

  /// Rows are numbered through dim4, dim3 and dim2, in row-major order.
  int64_t rowCount() const { return shape.dim4 * shape.dim3 * shape.dim2; }
  int64_t rowAt(int64_t i4, int64_t i3, int64_t i2) const {
    return (i4 * shape.dim3 + i3) * shape.dim2 + i2;
  }

  RowIndex indexOf(int64_t row) const {
    int64_t matrix = row / shape.dim2;
    return {matrix / shape.dim3, matrix % shape.dim3, row % shape.dim2};
  }

  /// The tensor at one index of dim4, in the same memory.
  Sticks slice(int64_t i4) const;

  void load(const RowIndex &row, Span columns, float *values) const;
  void load(int64_t row, Span columns, float *values) const { load(indexOf(row), columns, values); }
  void load(int64_t row, float *values) const { load(row, {0, shape.dim1}, values); }
  /// Reads down one column of the DLFLOAT16 matrix at (i4, 0).
  void loadColumn(int64_t i4, int64_t column, Span rows, float *values) const;

  /// Calls `visit(row, values)` with a copy of each row.
  template <typename Visit> void forEachRow(Visit visit) const {
    std::vector<float> values(shape.dim1);
    for (int64_t row = 0; row < rowCount(); ++row) {
      load(row, values.data());
      visit(row, Row(values));
    }
  }

  /// An integer type takes values that it can represent.
  void store(int64_t row, Span columns, const float *values);
  void store(int64_t row, const float *values) { store(row, {0, shape.dim1}, values); }

  /// Sets every byte of padding to 0xFF, which is NINF in DLFLOAT16.
  void poisonPadding() const;

  std::byte *buffer;
  nnpa::StickShape shape;
  zdnn_data_types type;
  zdnn_data_formats format;
  /// Set when a NINF is stored.
  bool rangeViolated = false;
};

} // namespace stickle::sim
