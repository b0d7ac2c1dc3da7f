// The multiply functions of the table of micro-kernels. Each writes the code for a step of depth.
#pragma once

#include "size/Size.h"
#include "target/Target.h"

namespace stickle::cpu {

struct Tile;

/// The steps in one pass of a tile's loop.
constexpr int64_t kUnrolledSteps = 4;

/// What a register tile reads.
struct TileOperands {
  const Tile &tile;
  /// Pointers to step 0 of each row of the left operand, and of the panel.
  SmallVector<Value> leftRows;
  Value panel;
  /// The step's weights, if they are in registers already.
  ArrayRef<Value> weights;
};

/// Adds one step to `sums`, which holds the vectors of each row in turn.
using MultiplyFunction = void (*)(ImplicitLocOpBuilder &, const TileOperands &,
                                  const nn::Size &step, MutableArrayRef<Value> sums);
/// Adds kUnrolledSteps steps to the vectors that `results` point to.
using UnrolledMultiplyFunction = void (*)(ImplicitLocOpBuilder &, const TileOperands &,
                                          const nn::Size &firstStep, ArrayRef<Value> results);

/// Adds to each word of `sums` the products of that word's parts in `data` and `weights`.
using Instruction = Value(ImplicitLocOpBuilder &, Value data, Value weights, Value sums);
Instruction multiplyThenAdd, fusedMultiplyAdd;
/// For two 16-bit integers in a word.
Instruction vpdpwssd, pmaddwd, vmaeh, shiftAndMultiply;
/// For four bytes in a word. `pmaddubsw` adds neighbouring products in 16 bits, and saturates.
Instruction pmaddubsw, vpdpbusd, sdot;

/// `a * b / 2^15` in each 16-bit lane, rounded. It comes with `pmaddubsw`.
Value pmulhrsw(ImplicitLocOpBuilder &builder, Value a, Value b);

/// Loads a step's weights, and a word of each row, and visits each pair in the order of the sums.
void forEachProduct(ImplicitLocOpBuilder &builder, const TileOperands &operands,
                    const nn::Size &step, function_ref<void(size_t, Value, Value)> body);

/// A step that is one word of each row times one word of each column.
template <Instruction instruction>
void multiplyWords(ImplicitLocOpBuilder &builder, const TileOperands &operands,
                   const nn::Size &step, MutableArrayRef<Value> sums) {
  forEachProduct(builder, operands, step, [&](size_t sum, Value data, Value weights) {
    sums[sum] = instruction(builder, data, weights, sums[sum]);
  });
}

/// `pmaddubsw` for weights so small that the steps can be summed in 16 bits and widened once,
/// which nearly halves the multiplications.
void multiplyInSixteenBits(ImplicitLocOpBuilder &builder, const TileOperands &operands,
                           const nn::Size &firstStep, ArrayRef<Value> results);

} // namespace stickle::cpu
