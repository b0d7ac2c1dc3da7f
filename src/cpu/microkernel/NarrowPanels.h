// Panels whose weights are narrower than a micro-kernel's operands: 16-bit floats, or integers of
// 2, 4 or 8 bits with a scale for each block. The code here widens them in registers, and then
// either multiplies them at once or stores them for the ordinary tiles.
#pragma once

#include "cpu/codegen/Kernel.h"
#include "cpu/microkernel/MicroKernel.h"

namespace stickle::cpu {

struct NarrowFormat {
  /// Gives nothing if the op's panels hold what its micro-kernel multiplies.
  static std::optional<NarrowFormat> of(GemmOp op);

  /// A *unit* is what a column has in one element of the panels.
  int64_t depthPerUnit() const { return fields ? fields.perWord() : 1; }
  int64_t bitsPerWeight() const { return unit.getIntOrFloatBitWidth() / depthPerUnit(); }
  /// For symbols, such as `i4_f16_by32`.
  std::string name() const;

  Type unit;
  /// These are null for floats. The last is also null where all zero points are 0.
  FieldsAttr fields;
  Type scale, zeroPoint;
};

/// Pointers to a panel's start in each of its tensors. One that is absent is any pointer.
struct NarrowPanel {
  /// The panel that lies `count` further on, where each has `steps`.
  NarrowPanel skip(ImplicitLocOpBuilder &builder, const Tile &tile, const NarrowFormat &format,
                   const Size &count, const Size &steps) const;

  Value units, scales, zeroPoints;
};

/// Up to so many rows are quicker to multiply as the weights arrive from memory.
constexpr int64_t kMaxStreamedRows = 3;

/// Takes a NarrowPanel, the steps to begin and to end at, and where to store those as a slab.
func::FuncOp widenFunction(KernelLibrary &library, const Tile &tile, const NarrowFormat &format);
/// Takes the same but for the last, and then the depth of a slab, the left operand and the result,
/// each with its stride. It writes `rows` rows of one panel's columns.
func::FuncOp streamFunction(KernelLibrary &library, const Tile &tile, const NarrowFormat &format,
                            int64_t rows);

} // namespace stickle::cpu
