// The time loop of a recurrent layer. It serves the layers that nn.recurrent cannot say, and those
// that it can but that stay on the CPU.
#pragma once

#include "dialect/nn/Ops.h"

namespace stickle::nn {

/// ONNX's RNN, GRU or LSTM, with operands shaped as nn.recurrent's are.
struct Recurrence {
  enum class Kind { Plain, Gru, Lstm } kind;
  Direction direction = Direction::Forward;
  Value x, weights, hiddenWeights, bias, initialH;
  /// These may be null. `peepholes` is [D, 3·H].
  Value initialC, lengths, peepholes;
  /// A GRU resets its state before the product with the hidden weights, not after.
  bool resetsFirst = false;
  /// An LSTM forgets what its input gate lets in.
  bool couplesGates = false;
  /// Whether the initial hidden state is zero, so that the first step may skip its product.
  bool startsAtZero = false;

  int64_t directions() const { return direction == Direction::Bidirectional ? 2 : 1; }
  int64_t gates() const { return kind == Kind::Lstm ? 4 : kind == Kind::Gru ? 3 : 1; }
};

/// Applies ONNX's f, g or h (`role` 0, 1 or 2) of one direction to a number.
using Activate =
    function_ref<Value(ImplicitLocOpBuilder &, unsigned direction, unsigned role, Value)>;

/// Gives nn.recurrent's results. The first is null unless `keepsSequence`.
SmallVector<Value> buildTimeLoop(ImplicitLocOpBuilder &builder, const Recurrence &layer,
                                 Activate activate, bool keepsSequence);

} // namespace stickle::nn
