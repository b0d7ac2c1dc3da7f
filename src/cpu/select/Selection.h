// What the parts of micro-kernel selection share. Each algorithm has a function that tells whether
// it suits a contraction, and one that builds its op.
#pragma once

#include "cpu/microkernel/MicroKernel.h"

namespace stickle::cpu {

/// With fewer columns than this, vectors are better run along the depth.
constexpr int64_t kMinColumns = 4;

/// Says why a contraction takes the way that it does, as `stickle compile --remarks` prints.
struct Remarks {
  /// If this is null, nothing is said.
  LocationAttr loc;

  std::nullopt_t missed(const Twine &what, const Twine &why) const {
    if (loc)
      emitRemark(loc) << "missed " << what << ": " << why;
    return std::nullopt;
  }
  void chose(const Twine &what) const {
    if (loc)
      emitRemark(loc) << "uses " << what;
  }
};

// MatchContraction.cpp

/// A generic whose body is `out + left * right`, with no loop but the column given a part yet.
std::optional<Contraction> matchSumOfProducts(linalg::GenericOp op, const Remarks &remarks);

// ScaledIntegers.cpp

/// The same sums from factors that are rounded to 16 bits. `product` is a GEMM of a fixed depth.
Value buildWithScaledIntegers(ImplicitLocOpBuilder &builder, const Contraction &product,
                              bool hasWeights);
/// Likewise for quantized weights, which stay narrow. Only their scales are rounded in advance.
Value buildWithScaledIntegers(ImplicitLocOpBuilder &builder, const Contraction &product,
                              NarrowFactor weights, const Target &target);

// BalanceFeatures.cpp

/// Moves a scale for each feature from constant weights to the data, if that is as the caller gave
/// it. The sums stay the same.
void balanceRawFeatures(ImplicitLocOpBuilder &builder, Contraction &gemm);

// SelectGemm.cpp

/// Divides the loops of `product`, of which only the column is known, as a GEMM's.
std::optional<Contraction> matchGemm(Contraction product, const Target &target,
                                     const Remarks &remarks);
/// Whether the weights, which are constant, can be stored in panels and would gain from it.
bool suitsPacking(const Contraction &product);
/// Whether a tile repays packing its panels at run time.
bool suitsUnpacked(const Contraction &product, const Remarks &remarks);
/// The micro-kernels whose formats hold the operands, the fastest first. The last one takes any.
SmallVector<Tile, 2> findTiles(const Contraction &product, bool isPacked, const Target &target,
                               const Remarks &remarks);
/// `packed` is null for a right operand that the kernel packs as it runs.
Value buildGemm(ImplicitLocOpBuilder &builder, Contraction product, const Tile &tile,
                const PackedWeights *packed);
/// For remarks.
std::string describe(const Tile &tile);

// SelectNarrow.cpp

/// For a GEMM whose weights suit packing.
std::optional<NarrowFactor> matchNarrowFactor(ImplicitLocOpBuilder &builder,
                                              const Contraction &gemm, const Remarks &remarks);
Value buildNarrowGemm(ImplicitLocOpBuilder &builder, Contraction gemm, const NarrowFactor &weights,
                      const Target &target, const Remarks &remarks);

// ZeroPoints.cpp

/// Whether the left factor is bytes less one zero point.
bool isCentredBytes(const Contraction::Factor &factor);
/// Makes the left factor those bytes themselves, and gives the zero point as an i32.
Value dropZeroPoint(ImplicitLocOpBuilder &builder, Contraction::Factor &factor, bool asUnsigned);
/// Takes the zero point's share out of the sums.
Value subtractZeroPoint(ImplicitLocOpBuilder &builder, const Contraction &product, Value sums,
                        Value zeroPoint, Value columnSums);

// SelectDirect.cpp

std::optional<Contraction> matchDirect(Contraction product, const Tuning &tuning,
                                       const Remarks &remarks);
/// Null if vectors cannot be loaded from the weights.
Value buildDirect(ImplicitLocOpBuilder &builder, Contraction product, bool areWeightsConstant,
                  const Target &target, const Remarks &remarks);

// SelectWinograd.cpp

/// Whether the sizes and the maps suit it. That leaves the values of the filters.
bool suitsWinograd(const Contraction &gemm, const Remarks &remarks);
Value buildWinograd(ImplicitLocOpBuilder &builder, const Contraction &gemm, const Target &target,
                    const Remarks &remarks);

// AlignConstants.cpp

/// Transposes a constant so that it is contiguous along `loop`, if it has such an axis.
void moveInnermost(ImplicitLocOpBuilder &builder, Contraction::Factor &constant, AffineExpr loop);

} // namespace stickle::cpu
