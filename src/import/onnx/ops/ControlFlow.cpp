// If, Loop and Scan. TailDuplication.cpp takes an If whose branches give different ranks.
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/values/Assumptions.h"
#include "import/onnx/values/CountedLoops.h"

namespace stickle::onnx {
namespace {

GraphValues ifNode(Node &node) {
  assumptions().nodeCases.insert(kBranchCase.str() + node.name());
  const GraphProto &ifTrue = node.graph("then_branch"), &ifFalse = node.graph("else_branch");
  return branchOnValues(
      node[0].item().to(DType::Bool), [&] { return node.call(ifTrue, {}); },
      [&] { return node.call(ifFalse, {}); });
}

StepOf<GraphValues> splitStep(ArrayRef<GraphValue> outputs, size_t stateCount) {
  if (outputs.size() < stateCount)
    refuse("its body has too few outputs for {0} states", stateCount);
  return {outputs.take_front(stateCount).vec(),
          expectTensors(outputs.drop_front(stateCount), "the scan outputs")};
}

GraphValues loopNode(Node &node) {
  const GraphProto &body = node.graph("body");
  Scalar most = max(node.scalar(0, INT64_MAX).to(DType::Index), 0);
  Scalar starts = node.scalar(1, truth(true));
  Size limit = (saysPositive(starts, most.size()) ? most : select(starts, most, 0)).size();
  return repeatOnValues(
      limit, node.valuesFrom(2), [&](const Size &position, const GraphValues &states) {
        Tensors counters{Tensor::scalar(Scalar::dimension(position)), Tensor::scalar(truth(true))};
        // Some exporters declare these two as lists of one.
        for (auto [counter, declared] : llvm::zip(counters, body.inputs))
          if (declared.shape && declared.shape->size() == 1)
            counter = counter.flatten();
        GraphValues arguments = valuesOf(counters);
        llvm::append_range(arguments, states);
        GraphValues outputs = node.call(body, arguments, /*firstState=*/1);
        if (outputs.empty())
          refuse("its body gives no condition");
        StepOf<GraphValues> step = splitStep(ArrayRef(outputs).drop_front(), states.size());
        step.continues = expectTensors(outputs.front(), "conditions")[0].item().to(DType::Bool);
        return step;
      });
}

Tensor rowOf(const Tensor &tensor, const Size &row) {
  return tensor.sliceAxis(0, row, 1).squeeze(0);
}

/// Scan from opset 9 on, and one batch entry of it before.
Tensors scanOver(Node &node, ArrayRef<Tensor> inputs) {
  size_t scanned = node.positive("num_scan_inputs");
  if (scanned > inputs.size())
    refuse("it scans {0} inputs, but has only {1}", scanned, inputs.size());
  auto entry = [&](StringRef name, size_t position) {
    Integers list = node.integers(name, Integers());
    return position < list.size() ? list[position] : 0;
  };
  Tensors initial(inputs.drop_back(scanned)), sequences;
  for (auto [position, input] : llvm::enumerate(inputs.take_back(scanned))) {
    Tensor moved = input.moveAxis(entry("scan_input_axes", position), 0);
    sequences.push_back(position == 0 ? moved
                                      : moved.expectDim(0, sequences[0].dim(0), "a scan input"));
  }

  Size length = sequences[0].dim(0);
  Tensors results = repeat(length, initial, [&](const Size &step, const Tensors &states) {
    Tensors arguments = states;
    for (auto [position, sequence] : llvm::enumerate(sequences)) {
      bool backwards = entry(node.opset < 9 ? "directions" : "scan_input_directions", position);
      arguments.push_back(rowOf(sequence, backwards ? length - 1 - step : step));
    }
    StepOf<GraphValues> next =
        splitStep(node.call(node.graph("body"), valuesOf(arguments)), states.size());
    return Step{expectTensors(next.states, "the states"), next.pieces};
  });

  node.ignore({"scan_output_axes", "scan_output_directions"});
  for (auto [position, stack] : llvm::enumerate(llvm::drop_begin(results, initial.size()))) {
    if (entry("scan_output_directions", position)) {
      Shape offsets(stack.rank(), 0), strides(stack.rank(), 1);
      offsets[0] = length - 1;
      strides[0] = -1;
      stack = stack.slice(offsets, stack.shape(), strides);
    }
    stack = stack.moveAxis(0, entry("scan_output_axes", position));
  }
  return results;
}

Tensors scanBatches(Node &node) {
  if (node.has(0))
    refuse("`sequence_lens` is not supported");
  Size batch = node[1].dim(0);
  return repeat(batch, {}, [&](const Size &entry, const Tensors &) {
    Tensors inputs = expectTensors(node.valuesFrom(1), "the inputs");
    for (Tensor &input : inputs)
      input = rowOf(input.expectDim(0, batch, "an input"), entry);
    return Step{.pieces = scanOver(node, inputs)};
  });
}

} // namespace

const OperatorTable kControlFlowOperators = {
    {"If", 1, ifNode, "see [ranks](#types-and-shapes)"},
    {"Loop", 1, loopNode, "states keep their ranks"},
    {"Scan", 8, scanBatches},
    {"Scan", 9, [](Node &node) { return scanOver(node, node.inputs()); },
     "no `sequence_lens` (opset 8)"},
};

} // namespace stickle::onnx
