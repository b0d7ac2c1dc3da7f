// Sequences and optionals, which exporters use for Python's lists and None.
#include "import/onnx/ops/OperatorTables.h"

namespace stickle::onnx {
namespace {

/// Input `input` as a position in the first input. `last` is the greatest allowed, and the default.
Size positionIn(Node &node, size_t input, const Size &last) {
  Size length = node.sequence(0).length();
  Scalar position = node.scalar(input, last).size(),
         isInside = position >= 0 - length && position <= last;
  require(Scalar(last) >= 0 && isInside, "position {} is outside a sequence of {}",
          {position.size(), length});
  return node.has(input) ? select(position < 0, position + length, position).size() : last;
}

GraphValue sequenceInsert(Node &node) {
  return node.sequence(0).insert(positionIn(node, 2, node.sequence(0).length()), node[1]);
}

GraphValue sequenceErase(Node &node) {
  return node.sequence(0).erase(positionIn(node, 1, node.sequence(0).length() - 1));
}

Tensor sequenceAt(Node &node) {
  return node.sequence(0).at(positionIn(node, 1, node.sequence(0).length() - 1));
}

GraphValue splitToSequence(Node &node) {
  Tensor input = node[0];
  int64_t axis = input.axis(node.integer("axis", 0));
  // ONNX ignores `keepdims` once a size is given, but PyTorch writes `unbind` with a size of 1.
  bool isUnbinding = !node.has(1) || (node[1].rank() == 0 && node[1].item().integer() == 1);
  bool keepsAxis = node.flag("keepdims", true) || !isUnbinding;
  bool isListed = node.has(1) && node[1].rank() > 0;
  Size total = input.dim(axis), even = isListed ? 1 : checkedSize(node.scalar(1, 1), "a size");
  require(Scalar(even) > 0, "the parts cannot have size 0");
  Size count = isListed ? node[1].expectRank(1, "the sizes").count() : total.ceilDiv(even);

  // Gives one part, and moves `offset` past it.
  auto cut = [&](const Size &position, Size &offset) {
    Size size = isListed    ? checkedSize(node[1].at({position}), "a size")
                : even == 1 ? even
                            : Size::min(even, total - offset);
    require(Scalar(offset + size) <= total, "the parts add up to more than {}", total);
    Tensor part = input.sliceAxis(axis, std::exchange(offset, offset + size), size);
    return keepsAxis ? part : part.squeeze(axis);
  };
  auto append = [&](const Size &position, const GraphValues &states) {
    const auto &parts = std::get<Sequence>(states[0]);
    Size offset = countFrom(std::get<Tensor>(states[1]).item());
    Sequence longer = parts.insert(parts.length(), cut(position, offset));
    return StepOf<GraphValues>{{longer, Tensor::scalar(offset)}};
  };
  GraphValue parts;
  Size taken;
  if (count.constant() && *count.constant() <= kMaxListLength) {
    Tensors list;
    for (int64_t position : llvm::seq(*count.constant()))
      list.push_back(cut(position, taken));
    parts = Sequence(list);
  } else {
    GraphValues last = repeatOnValues(count, {Sequence(), Tensor::scalar(0)}, append);
    parts = last[0];
    taken = std::get<Tensor>(last[1]).item().size();
  }
  require(Scalar(taken) == total, "the parts add up to {}, not {}", {taken, total});
  return parts;
}

Tensor concatFromSequence(Node &node) {
  require(Scalar(node.sequence(0).length()) > 0, "the sequence is empty");
  return node.sequence(0).concatenate(node.integer("axis"), node.flag("new_axis"));
}

GraphValue sequenceEmpty(Node &node) {
  node.ignore({"dtype"});
  return Sequence();
}

GraphValue optional(Node &node) {
  node.ignore({"type"});
  return node.has(0) ? node.value(0) : Tensor();
}

GraphValue optionalGetElement(Node &node) {
  const auto *optional = std::get_if<Optional>(&node.value(0));
  if (!optional)
    return node.value(0);
  return std::holds_alternative<Tensor>(optional->held) ? GraphValue(node[0]) : node.sequence(0);
}

Tensor optionalHasElement(Node &node) {
  const auto *optional = node.has(0) ? std::get_if<Optional>(&node.value(0)) : nullptr;
  return optional ? optional->isPresent : Tensor::scalar(truth(node.has(0)));
}

GraphValues sequenceMap(Node &node) {
  const GraphProto &body = node.graph("body");
  Size length = node.sequence(0).length();
  GraphValues inputs = node.valuesFrom(0);
  inputs[0] = node.sequence(0);
  for (const GraphValue &input : inputs)
    if (const auto *sequence = std::get_if<Sequence>(&input))
      require(Scalar(sequence->length()) == length, "one sequence has {} tensors, and another {}",
              {length, sequence->length()});

  auto append = [&](const Size &position, GraphValues results) {
    GraphValues arguments = inputs;
    for (GraphValue &argument : arguments)
      if (const auto *sequence = std::get_if<Sequence>(&argument))
        argument = sequence->at(position);
    Tensors pieces = expectTensors(node.call(body, arguments, arguments.size()), "its results");
    for (auto [result, piece] : llvm::zip_equal(results, pieces)) {
      const auto &sofar = std::get<Sequence>(result);
      result = sofar.insert(sofar.length(), piece);
    }
    return StepOf<GraphValues>{std::move(results)};
  };
  GraphValues results(body.outputs.size(), Sequence());
  auto isEmpty = [](const GraphValue &input) {
    return std::holds_alternative<Sequence>(input) && !std::get<Sequence>(input).kind();
  };
  if (llvm::any_of(inputs, isEmpty))
    return results;
  if (!length.constant() || *length.constant() > kMaxListLength)
    return repeatOnValues(length, results, append);
  for (int64_t position : llvm::seq(*length.constant()))
    results = append(position, std::move(results)).states;
  return results;
}

} // namespace

const OperatorTable kSequenceOperators = {
    {"ConcatFromSequence", 11, concatFromSequence},
    {"Optional", 15, optional},
    {"OptionalGetElement", 15, optionalGetElement},
    {"OptionalHasElement", 15, optionalHasElement},
    {"SequenceAt", 11, sequenceAt},
    {"SequenceConstruct", 11, [](Node &node) { return GraphValue(Sequence(node.inputs())); }},
    {"SequenceEmpty", 11, sequenceEmpty},
    {"SequenceErase", 11, sequenceErase},
    {"SequenceInsert", 11, sequenceInsert},
    {"SequenceLength", 11,
     [](Node &node) { return Tensor::scalar(Scalar::dimension(node.sequence(0).length())); }},
    {"SequenceMap", 17, sequenceMap},
    {"SplitToSequence", 11, splitToSequence},
};

} // namespace stickle::onnx
