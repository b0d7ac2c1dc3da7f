// What a name in a graph can stand for, and branches and loops over such things.
#pragma once

#include "import/onnx/values/ControlFlow.h"
#include "import/onnx/values/Sequence.h"

namespace stickle::onnx {

/// An optional is its contents, or else a null tensor.
using GraphValue = std::variant<Tensor, Sequence>;
using GraphValues = std::vector<GraphValue>;

inline GraphValues valuesOf(ArrayRef<Tensor> tensors) { return {tensors.begin(), tensors.end()}; }
/// Refuses any value that is no tensor. `role` names them all.
Tensors expectTensors(ArrayRef<GraphValue> values, StringRef role);

// These two are ControlFlow.h's, with sequences among the results and the states.

GraphValues branchOnValues(const Scalar &condition, function_ref<GraphValues()> ifTrue,
                           function_ref<GraphValues()> ifFalse);
GraphValues
repeatOnValues(const Size &limit, const GraphValues &initial,
               function_ref<StepOf<GraphValues>(const Size &step, const GraphValues &states)> body);

} // namespace stickle::onnx
