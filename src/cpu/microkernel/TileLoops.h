// The product of a block of rows with some panels, through a micro-kernel. A library has one copy
// of this code for each kind of tile, which all its contractions call.
#pragma once

#include "cpu/microkernel/NarrowPanels.h"

namespace stickle::cpu {

/// `result = left * panels`. Strides count words; see Tile.
struct BlockProduct {
  /// [rows, depth]
  Value left;
  Size leftStride;
  /// [panelCount, steps, what a step reads], dense
  Value panels;
  /// [rows, panelCount * panel width]
  Value result;
  Size resultStride;
  Size rows, panelCount, steps;
  /// A bound on `rows` that is known before the kernel runs.
  Size maxRows;
  /// For panels that are narrower than the tile's operands; see NarrowPanel.
  std::optional<NarrowFormat> narrow;
  Value scales, zeroPoints;
};

void multiplyBlock(Kernel &kernel, const Tile &tile, const BlockProduct &product);

} // namespace stickle::cpu
