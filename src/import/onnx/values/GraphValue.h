// What a name in a graph can stand for, and branches and loops over such things.
#pragma once

#include "import/onnx/values/ControlFlow.h"
#include "import/onnx/values/Sequence.h"

namespace stickle::onnx {

/// Two lists of one length.
struct Map {
  Tensor keys, values;
};

/// What ZipMap gives: a map for each row of a matrix, from a constant label to each column.
struct LabeledRows {
  Tensor values;
  ArrayAttr labels;
};

struct Optional;

/// An optional that is known to be present is its contents, and one known to be empty is a null
/// tensor.
using GraphValue = std::variant<Tensor, Sequence, Map, LabeledRows, Optional>;

/// An optional of which only the call can tell. If it is empty, `held` means nothing.
struct Optional {
  Tensor isPresent;
  std::variant<Tensor, Sequence> held;

  /// `contents` is a tensor or a sequence.
  static GraphValue of(const Tensor &isPresent, const GraphValue &contents);
  GraphValue contents() const;
};

using GraphValues = std::vector<GraphValue>;

bool isAbsent(const GraphValue &value);
/// "a tensor", "a sequence" and so on.
StringRef nameKind(const GraphValue &value);

inline GraphValues valuesOf(ArrayRef<Tensor> tensors) { return {tensors.begin(), tensors.end()}; }
/// Refuses any value that is no tensor. `role` names them all.
Tensors expectTensors(ArrayRef<GraphValue> values, StringRef role);

// These two are ControlFlow.h's, with sequences and optionals among the results and the states.

GraphValues branchOnValues(const Scalar &condition, function_ref<GraphValues()> ifTrue,
                           function_ref<GraphValues()> ifFalse);
GraphValues
repeatOnValues(const Size &limit, const GraphValues &initial,
               function_ref<StepOf<GraphValues>(const Size &step, const GraphValues &states)> body);

} // namespace stickle::onnx
