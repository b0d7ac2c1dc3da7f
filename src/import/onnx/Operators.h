// The table of operators: a row for each change of meaning. The files in ops/ hold the rows.
#pragma once

#include "import/onnx/Node.h"

namespace stickle::onnx {

/// The newest version of the default domain that the table covers.
constexpr int64_t kNewestOpset = 29;
/// The same for the domain of trees, linear models and encoders.
constexpr int64_t kNewestMlOpset = 5;

/// An operand of a formula.
using X = const Scalar &;

struct Operator {
  using Unary = Scalar (*)(const Scalar &);
  using Binary = Scalar (*)(const Scalar &, const Scalar &);

  /// With its domain in front, unless that is the default: "com.microsoft.Gelu".
  StringRef name;
  /// The first opset that this row serves.
  int64_t since;
  /// A function of one or two scalars is applied to each element, with broadcasting.
  std::variant<Tensor (*)(Node &), Tensors (*)(Node &), GraphValue (*)(Node &),
               GraphValues (*)(Node &), Unary, Binary>
      importer;
  /// What the specification allows and this row refuses, for the manual.
  StringRef limits;

  GraphValues import(Node &node) const;
};

/// The newest row that is not above `opset`, or null.
const Operator *findOperator(StringRef name, int64_t opset);

/// The first result that a standard operator would give for the node.
Tensor importAs(StringRef name, Node &node);
/// All that it would give for the node's attributes and other inputs.
Tensors importAs(StringRef name, Node &node, ArrayRef<Tensor> inputs);

/// Applies `body` to each element, and rounds a float result to the input's type.
Tensor mapElements(const Tensor &input, function_ref<Scalar(const Scalar &)> body);
/// The same for a node's two inputs, which broadcast by the rules of its opset.
Tensor mapPairs(Node &node, function_ref<Scalar(const Scalar &, const Scalar &)> body);

} // namespace stickle::onnx
