// Rewrites of the hub that hold for every target.
#pragma once

#include "ir/Constants.h"

namespace stickle::simplify {

/// Folds, and removes what is unused or repeated. Reports a check that can never hold.
LogicalResult cleanUp(ModuleOp module);

/// Makes an nn.dequantize of a generic that widens bytes and subtracts their zero point.
LogicalResult raiseDequantize(ModuleOp module);

/// Makes lookups in a large dequantized or widened table read its narrow form.
LogicalResult dequantizeLookups(ModuleOp module);

/// Reduces the hub to the few forms that later stages know; see docs/architecture.md.
LogicalResult normalize(ModuleOp module);

/// Makes nn.sigmoid, nn.gelu and nn.tanh_gelu of any formula that computes one.
LogicalResult raiseActivations(ModuleOp module);

/// Makes linalg.softmax of a maximum, a difference, an exponential, a sum and a quotient.
LogicalResult raiseSoftmax(ModuleOp module);

/// Makes an nn.recurrent of each loop whose steps are those of an LSTM or a GRU.
LogicalResult raiseRecurrent(ModuleOp module);

/// Makes convolutions channels-last, and moves transposes until they cancel or vanish into maps.
LogicalResult chooseLayouts(ModuleOp module);

/// Folds constant scales and shifts after a product into its weights and bias, where that is
/// harmless.
LogicalResult foldScales(ModuleOp module, nn::EvaluateTensors evaluate);

/// Keeps the digits that the logarithm of a sum would lose where one term is 1, as in a
/// log-softmax.
LogicalResult sharpenLogSums(ModuleOp module);

/// Replaces each nn.recurrent by its time loop.
LogicalResult expandRecurrent(ModuleOp module);

} // namespace stickle::simplify
