// What the predictors of ai.onnx.ml share: how they take their input, and transform their scores.
// The specification says little here, so the rules are ONNX Runtime's.
#pragma once

#include "import/onnx/Node.h"

namespace stickle::onnx {

/// In the order of TreeEnsemble's codes.
enum class Transform { None, Softmax, Logistic, SoftmaxZero, Probit };

/// float64 for float64, and float32 for anything else.
Tensor toReals(const Tensor &numbers);
/// The first input, as a matrix of such reals. A list is one row.
Tensor featuresOf(Node &node);
/// A required list of floats, as a tensor of the given sizes. `why` explains them, for the error.
Tensor realsOf(Node &node, StringRef name, DType dtype, ArrayRef<Size> shape, StringRef why);

/// Reads `post_transform`.
Transform transformOf(Node &node);
/// Works along the rows of a matrix. A single column is changed by Probit alone.
Tensor transform(const Tensor &scores, Transform kind);
/// Makes two columns from one that scores the second of two classes. Unless it is to go through
/// the logistic function, the first class gets `total - score`.
Tensor scoreBothClasses(const Tensor &score, Transform kind, double total);
/// The first of each row's greatest scores.
Tensor bestClass(const Tensor &scores);

} // namespace stickle::onnx
