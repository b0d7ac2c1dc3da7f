// Recognizes the equations of an LSTM or a GRU in the steps of a loop.
#pragma once

#include "dialect/nn/Ops.h"
#include "simplify/recurrent/StepFormula.h"

namespace stickle::simplify {

/// `weights` times the step's input or the hidden state, plus `bias`.
struct Projection {
  Read weights;
  double scale = 0;
  /// Its atoms are elements that depend on the unit alone.
  Formula bias;
};

struct Gate {
  Projection ofInput, ofState;
};

struct LoopedLayer {
  nn::Cell cell;
  /// The carried tensors. A GRU has no `c`.
  BlockArgument h, c;
  /// The hidden state after a step that is not masked.
  Formula nextH;
  Read x;
  nn::Size features;
  /// In ONNX's order.
  SmallVector<Gate, 0> gates;
};

/// The layer whose hidden state is `h`, if that is one. What masked steps do is not looked at.
std::optional<LoopedLayer> matchLayer(StepReader &reader, scf::ForOp loop, BlockArgument h);

/// What a carried tensor holds when a step begins, and when it ends.
std::optional<Formula> formulaBefore(StepReader &reader, BlockArgument state);
std::optional<Formula> formulaAfter(StepReader &reader, BlockArgument state,
                                    bool isUnmasked = true);

} // namespace stickle::simplify
