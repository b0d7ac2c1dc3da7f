// The product of a block of rows with some panels, through a micro-kernel. A library has one copy
// of this code for each kind of tile, which all its contractions call.
#pragma once

#include "cpu/codegen/Kernel.h"
#include "cpu/microkernel/MicroKernel.h"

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
};

void multiplyBlock(Kernel &kernel, const Tile &tile, const BlockProduct &product);

} // namespace stickle::cpu
