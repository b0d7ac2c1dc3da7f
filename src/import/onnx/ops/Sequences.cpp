// Sequences and optionals inside a graph, which exporters use for Python's lists and None.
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

} // namespace

const OperatorTable kSequenceOperators = {
    {"ConcatFromSequence", 11, concatFromSequence},
    {"Optional", 15, optional},
    {"OptionalGetElement", 15, [](Node &node) { return node.value(0); }},
    {"OptionalHasElement", 15, [](Node &node) { return Tensor::scalar(truth(node.has(0))); }},
    {"SequenceAt", 11, sequenceAt},
    {"SequenceConstruct", 11, [](Node &node) { return GraphValue(Sequence(node.inputs())); }},
    {"SequenceEmpty", 11, sequenceEmpty},
    {"SequenceErase", 11, sequenceErase},
    {"SequenceInsert", 11, sequenceInsert},
    {"SequenceLength", 11,
     [](Node &node) { return Tensor::scalar(Scalar::dimension(node.sequence(0).length())); }},
    {"SplitToSequence", 11, splitToSequence},
};

} // namespace stickle::onnx
