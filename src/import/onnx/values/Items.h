// What a name in a graph can stand for, and branches and loops over such things.
#pragma once

#include "import/onnx/values/Control.h"
#include "import/onnx/values/Sequence.h"

namespace stickle::onnx {

/// An optional is its contents, or else a null tensor.
using Item = std::variant<Tensor, Sequence>;
using Items = std::vector<Item>;

inline Items itemsOf(ArrayRef<Tensor> tensors) { return {tensors.begin(), tensors.end()}; }
/// Rejects any item that is no tensor. `role` names them all.
Tensors expectTensors(ArrayRef<Item> items, StringRef role);

// These two are Control.h's, with sequences among the results and the states.

Items branchOnItems(const Scalar &condition, function_ref<Items()> ifTrue,
                    function_ref<Items()> ifFalse);
Items repeatOnItems(const Size &limit, const Items &initial,
                    function_ref<StepOf<Items>(const Size &step, const Items &states)> body);

} // namespace stickle::onnx
