// Branches and loops over whole tensors.
#pragma once

#include "import/onnx/values/Tensor.h"

namespace stickle::onnx {

/// Two paths that meet give values of different ranks, or a sequence and a tensor.
struct TypeMismatch : Refusal {
  using Refusal::Refusal;
};

/// The results of one of two bodies. They may differ in sizes, but in rank that is a TypeMismatch.
Tensors branch(const Scalar &condition, function_ref<Tensors()> ifTrue,
               function_ref<Tensors()> ifFalse);

/// What one step of a loop gives.
template <typename States> struct StepOf {
  States states;
  /// Each is stacked, along a new first axis, with those of the other steps.
  Tensors pieces;
  Scalar continues = truth(true);
};

using Step = StepOf<Tensors>;
using StepBuilder = function_ref<Step(const Size &step, const Tensors &states)>;

/// Runs at most `limit` steps, and gives the last states and then the stacks. `body` is built
/// several times, until it is known which states change and which of their sizes do.
Tensors repeat(const Size &limit, const Tensors &initial, StepBuilder body);

} // namespace stickle::onnx
