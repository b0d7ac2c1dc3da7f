// Bounds the work of importing. Functions, nested loops and sequences multiply it, so a file of a
// few nodes could otherwise fill the machine's memory.
#pragma once

#include "import/onnx/file/Proto.h"
#include "import/onnx/values/GraphValue.h"

namespace stickle::onnx {

/// Counts steps, of which each op that the builder makes is one.
class Budget : public OpBuilder::Listener {
public:
  /// Refuses the model if the steps are used up.
  void expectLeft() const;
  bool isSpent() const { return steps < 0; }
  /// For another import of the model.
  void reset();
  /// For the work on a node that leaves no ops. The first time, a node also adds to the budget.
  void charge(const NodeProto &node, ArrayRef<GraphValue> results);

private:
  /// Exported models take from 7 to 60 steps for each node.
  static constexpr int64_t kFirstSteps = 3'000'000, kStepsPerNode = 100;

  void notifyOperationInserted(Operation *, OpBuilder::InsertPoint) override { --steps; }

  int64_t steps = kFirstSteps;
  DenseSet<const NodeProto *> seen;
};

} // namespace stickle::onnx
