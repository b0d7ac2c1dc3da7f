// Finds the tensors that may hold values which DLFLOAT16 would ruin.
//
// Attention masks are the usual case. They hide a score by adding -inf, -3.4e38 or -10000 to it,
// and in a row that is hidden whole the softmax tells these three apart. Saturation would make them
// alike, so the ops from a mask to its softmax stay on the CPU.
#pragma once

#include "ir/Constants.h"

namespace stickle::nnpa {

class RangeAnalysis {
public:
  RangeAnalysis(ModuleOp module, nn::ConstantAnalysis &constants);

  /// Whether an operand of `op`, or a constant in its body, may be a mask or out of range.
  /// A product takes what it is given, since saturation keeps its signs and is counted.
  bool mayBeOutOfRange(Operation *op);
  /// Whether `op` is a product whose weights are made of a constant that is out of range.
  bool hasWeightOutOfRange(Operation *op);

private:
  void markMasksOf(Operation *softmax);

  nn::ConstantAnalysis &constants;
  DenseSet<Value> outOfRange;
};

} // namespace stickle::nnpa
