// Compares one of a model's outputs with a recorded one.
#pragma once

#include "lib/tensorio/Tensor.h"

namespace stickle::cli {

struct Verdict {
  bool passed;
  std::string detail;
  /// A table of the first rows that differ, or nothing.
  std::string listing;
};

/// For ONNX's test data: the types and shapes must be equal, and the error is in the L2 norm.
Verdict compareWhole(const tensorio::Tensor &actual, const tensorio::Tensor &expected,
                     double maxRelativeError);

/// For another library's predictions, whose numbers may have any type and whose shape may end in
/// more or fewer ones. The limit holds for each element, as a norm would hide a wrong row among
/// many.
Verdict compareRows(const tensorio::Tensor &actual, const tensorio::Tensor &expected,
                    double maxRelativeError);

} // namespace stickle::cli
