// The rows of a data set. A model whose batch is fixed takes them in several calls.
#pragma once

#include "lib/support/Compilation.h"
#include "lib/tensorio/Port.h"

namespace stickle::check {

using tensorio::Tensor;

/// Where some inputs have their rows, and how many of them one call takes.
class Rows {
public:
  /// Throws a Failure if the inputs that need several calls disagree on how many.
  Rows(tensorio::Declared declared, const std::vector<Tensor> &inputs);

  /// The inputs of one call, which has the rows from `first` up to `end`, again and again until it
  /// has `perCall` of them. An input without rows stays whole.
  std::vector<Tensor> take(const std::vector<Tensor> &inputs, int64_t first, int64_t end) const;
  /// The axis on which an output of one call has its rows, if it seems to have them.
  std::optional<size_t> findAxisOf(const Tensor &output) const;

  /// Both are 1 if no input has rows.
  int64_t calls = 1, perCall = 1;
  InputShapes shapesOfCall;

private:
  /// For each input.
  std::vector<std::optional<size_t>> axes;
};

} // namespace stickle::check
