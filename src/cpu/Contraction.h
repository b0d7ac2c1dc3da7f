// A generic seen as a batch of matrix products, through its indexing maps alone:
//
//   out[batch, rows, column] += left[batch, rows, depth] * right[batch, depth, column]
//
// A convolution's pixels are rows, and its filter taps are part of the depth.
#pragma once

#include "cpu/SumOfProducts.h"
#include "target/Target.h"

namespace stickle::cpu {

/// The accumulators that a product keeps in registers, and the numbers that they work on.
struct Tile {
  /// The target's own shape, or a narrower one where too many of its lanes would go unused.
  static Tile choose(const Target &target, Type accumulator, const nn::Size &columns);

  /// The same width of tile, for factors of so many bits.
  Tile narrowedTo(unsigned bits, const Target &target) const;

  Type accumulator;
  /// The same, or i16 or i8: then several steps of depth share one word of the accumulator's width.
  Type factor;
  int64_t rows, vectors, lanes;
  /// The words of depth whose byte products may be summed in 16 bits.
  int64_t narrowSteps = 0;

  int64_t depthPerWord() const { return 8 * wordBytes() / factor.getIntOrFloatBitWidth(); }
  int64_t wordBytes() const { return accumulator.getIntOrFloatBitWidth() / 8; }
  /// The columns of a panel, the unit in which the right operand is stored.
  int64_t width() const { return vectors * lanes; }
};

struct Contraction : SumOfProducts {
  SmallVector<unsigned> batch, rows, depth;
  Tile tile;

  static std::optional<Contraction> match(Operation *op, const Target &target);

  /// Whether both factors are 16-bit integers at most, so that they can be packed in pairs.
  bool fitsSixteenBits() const;
  /// The map of a right operand stored as [batch..., panels, depth..., panel width], or for narrow
  /// factors as [batch..., panels, words of depth, panel width, parts of a word].
  AffineMap panelMap() const;
  bool isPacked() const { return mapOf(right) == panelMap(); }
  /// Whether a tile would leave most of its lanes idle, where vectors along the depth would not.
  bool isThin() const;
  /// With one row, packing at run time would cost as much as the product itself.
  bool suitsTile() const { return isPacked() || (countOf(rows) != 1 && !isThin()); }
};

} // namespace stickle::cpu
