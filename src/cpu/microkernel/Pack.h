// The pack functions of the table of micro-kernels. Each stores constant weights in panels: for
// each batch and each strip of columns as wide as the tile, everything that the steps read, in
// order.
#pragma once

#include "dialect/cpu/Ops.h"

namespace stickle::cpu {

struct Tile;

struct Weights {
  /// Its right factor is the weights.
  const Contraction &product;
  /// What buildMatrices gives in 16-bit integers, for a micro-kernel without plain panels.
  ArrayRef<int16_t> values;
};

struct PackedWeights {
  Value panels;
  /// As cpu.gemm takes them.
  SmallVector<Value, 2> patches;
  /// [batch..., columns]. Needed where the left operand's zero point moves behind the product.
  Value columnSums;
  /// As cpu.gemm takes them.
  FieldsAttr fields;
  Value scales, zeroPoints;
};

/// Constant weights as narrow as the model has them. Each tensor has the right factor's axes.
struct NarrowFactor {
  /// 16-bit floats, or the integers that become fields.
  Value stored;
  /// The rest is for integers. Integer `zeroPoints` are less the fields' offset, and null if then
  /// 0.
  FieldsAttr fields;
  Value scales, zeroPoints;
  /// From the indices of a weight to those of its scale.
  AffineMap blockOf;
  bool allowsRounding = false;
};

/// Gives nothing, and builds nothing, if the weights do not suit the format.
using PackFunction = std::optional<PackedWeights> (*)(ImplicitLocOpBuilder &, const Weights &,
                                                      const Tile &);

/// The right factor as [batch..., depth..., columns], converted to `element`.
Value buildMatrices(ImplicitLocOpBuilder &builder, const Contraction &product, Type element);

/// The right factor as [batches, panels, steps, width, parts], padded with zeros.
Value layOutPanels(ImplicitLocOpBuilder &builder, const Contraction &product, Type element,
                   int64_t width, int64_t parts);

/// That layout for a tile and its steps, by ops that constant evaluation then runs.
std::optional<PackedWeights> packPanels(ImplicitLocOpBuilder &builder, const Weights &weights,
                                        const Tile &tile);

/// Panels that a kernel widens to those as it runs; see NarrowPanels.h.
PackedWeights packNarrow(ImplicitLocOpBuilder &builder, const Contraction &product,
                         const NarrowFactor &weights, const Tile &tile);

/// The plain layout in bytes, with patches for the few weights that do not fit. Whatever unsigned
/// bytes they multiply, two neighbouring products then fit 16 bits when summed over `narrowSteps`
/// steps. Declines if the patches would cost more than that saves.
std::optional<PackedWeights> packBytes(ImplicitLocOpBuilder &builder, const Weights &weights,
                                       const Tile &tile, int64_t narrowSteps);

template <int64_t narrowSteps>
std::optional<PackedWeights> packBytes(ImplicitLocOpBuilder &builder, const Weights &weights,
                                       const Tile &tile) {
  return packBytes(builder, weights, tile, narrowSteps);
}

} // namespace stickle::cpu
