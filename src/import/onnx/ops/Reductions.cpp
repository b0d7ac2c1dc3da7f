// Operators that combine whole axes: reductions, norms, softmax, running totals and losses.
#include "import/onnx/ops/Axes.h"
#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Scans.h"
#include "ir/FullRange.h"

namespace stickle::onnx {
namespace {

using Over = ArrayRef<int64_t>;
using Reduction = Tensor (*)(const Tensor &, Over);

Tensor asReals(const Tensor &x) { return x.dtype().isFloat() ? x : x.to(DType::Float64); }

Scalar inFullRange(X result) {
  Operation *op = result.attribute() ? nullptr : result.value().getDefiningOp();
  if (isa_and_present<arith::DivFOp, math::SqrtOp>(op))
    op->setAttr(nn::kFullRangeAttr, builder().getUnitAttr());
  return result;
}

/// Exact even where the sum wraps around, and rounded towards zero.
Tensor meanOfIntegers(const Tensor &x, Over axes, X count) {
  DType wide = x.dtype().isUnsigned() ? DType::UInt64 : DType::Int64;
  Tensor sums = sum(x.to(wide), axes);
  if (x.dtype().bits() < 64)
    return sums / count;
  // The upper halves give the mean so nearly that what is left of the sum has not wrapped.
  Scalar half = int64_t{1} << 32;
  return map(mean(x / half, axes) * half, sums, [&](X rough, X total) {
    Scalar left = total - rough * count, whole = rough + left / count, rest = left % count;
    return select(whole > 0 && rest < 0, whole - 1,
                  select(whole < 0 && rest > 0, whole + 1, whole));
  });
}

Tensor average(const Tensor &x, Over axes) {
  Size count = x.count(axes);
  if (x.dtype().isInteger())
    return meanOfIntegers(x, axes, count);
  return map(sum(x, axes), [&](X total) { return inFullRange(total / count); });
}

Tensor product(const Tensor &x, Over axes) {
  return reduce(x, axes, Scalar(1).to(x.dtype().promoted()), std::multiplies());
}

Tensor l1(const Tensor &x, Over axes) { return sum(map(x, abs), axes); }
Tensor sumSquare(const Tensor &x, Over axes) { return sum(x * x, axes); }
Tensor logSum(const Tensor &x, Over axes) { return map(asReals(sum(x, axes)), log); }

Tensor l2(const Tensor &x, Over axes) {
  return map(sumSquare(asReals(x), axes), [](X total) { return inFullRange(sqrt(total)); });
}

Tensor logSumExp(const Tensor &x, Over axes) {
  Tensor reals = asReals(x);
  Tensor shift =
      map(maximum(reals, axes), [](X top) { return select(abs(top) < HUGE_VAL, top, 0); });
  return logSum(map(reals - shift, exp), axes) + shift;
}

/// `input` with twice the axes: first the ones that stay and then the ones to reduce, each of size
/// 1 where it is the other kind. This makes axes that arrive at run time into known ones.
Tensor separate(const Tensor &input, const Axes &axes) {
  Shape kept, reduced;
  for (auto [axis, size] : llvm::enumerate(input.shape())) {
    kept.push_back(select(axes.contains(axis), 1, size).size());
    reduced.push_back(select(axes.contains(axis), size, 1).size());
  }
  return generate(join({kept, reduced}), [&](Scalars at) {
    for (int64_t axis : axesFrom(input))
      at[axis] = at[axis] + at[input.rank() + axis];
    return input.at(ArrayRef(at).take_front(input.rank()));
  });
}

Axes axesToReduce(Node &node, int64_t axesAreInputSince) {
  int64_t rank = node[0].rank();
  bool emptyMeansAll = !node.flag("noop_with_empty_axes");
  if (node.hasDynamicList(1)) {
    Axes axes = Axes::ofAnyLength(node[1], Scalars(rank, truth(emptyMeansAll)));
    if (node.flag("keepdims", true) || rank == 0)
      return axes;
    return axes.expectCount(rank == 1 && emptyMeansAll ? 1 : rank - node.declaredRank());
  }
  std::optional<Scalars> list = node.list("axes", 1, axesAreInputSince);
  if (list && list->empty())
    list.reset();
  return {list, rank, emptyMeansAll ? rank : 0};
}

template <Reduction reduction, int64_t axesAreInputSince = 18> Tensor reduceNode(Node &node) {
  Tensor input = node[0];
  Axes axes = axesToReduce(node, axesAreInputSince);
  Tensor result;
  if (std::optional<Integers> known = axes.constant()) {
    result = reduction(input, *known);
  } else {
    Tensor separated = separate(input, axes);
    result = reduction(separated, axesFrom(separated, input.rank()))
                 .reshape(separated.dims(0, input.rank()));
  }
  result = result.to(input.dtype());
  return node.flag("keepdims", true) ? result : result.reshape(axes.removeFrom(result.shape()));
}

template <bool greatest> Tensor argExtreme(Node &node) {
  int64_t axis = node[0].axis(node.integer("axis", 0));
  require(Scalar(node[0].dim(axis)) > 0, "the axis is empty");
  Tensor indices = findExtreme(node[0], axis, {greatest, node.flag("select_last_index")});
  return node.flag("keepdims", true) ? indices : indices.squeeze(axis);
}

Tensor lpNormalization(Node &node) {
  Tensor input = node[0];
  int64_t axis = input.axis(node.integer("axis", -1)), p = node.integer("p", 2);
  if (p != 1 && p != 2)
    refuse("attribute 'p' must be 1 or 2, not {0}", p);
  Tensor norm = p == 1 ? l1(input, axis) : map(sumSquare(input, axis), sqrt);
  return map(input, norm, [](X x, X length) {
    return select(length == 0, 0, inFullRange(x / length)).to(x.dtype());
  });
}

Tensor logSoftmax(const Tensor &x, int64_t axis) {
  Tensor shifted = x - maximum(x, axis);
  return shifted - logSum(map(shifted, exp), axis);
}

Tensor hardmax(const Tensor &x, int64_t axis) {
  Tensor positions = iota(x.dim(axis)).alignAt(axis, x.rank());
  return map(findExtreme(x, axis, {}), positions, std::equal_to());
}

using RowFunction = Tensor (*)(const Tensor &, int64_t axis);

template <RowFunction function> Tensor alongAxis(Node &node) {
  return function(node[0], node[0].axis(node.integer("axis", -1))).to(node[0].dtype());
}

/// Before opset 13, all the axes from `axis` on count as one.
template <RowFunction function> Tensor alongTrailingAxes(Node &node) {
  Tensor input = node[0];
  int64_t axis = input.axis(node.integer("axis", input.rank() == 1 ? 0 : 1));
  return function(input.mergeAxes(axis, input.rank() - axis), axis)
      .to(input.dtype())
      .reshape(input.shape());
}

Tensor negativeLogLikelihood(Node &node, const Tensor &logProbabilities) {
  Tensor scores = logProbabilities.expectRankAtLeast(2, "the scores");
  Size classes = scores.dim(1);
  Tensor given = node[1].expectShape(join({{scores.dim(0)}, scores.dims(2)}), "the targets");
  Tensor counts = full({}, truth(true));
  if (node.hasAttribute("ignore_index")) {
    int64_t ignored = node.integer("ignore_index");
    counts = map(given, [&](X target) { return target.to(DType::Int64) != ignored; });
  }
  Tensor targets = map(counts, given, [](X kept, X own) { return select(kept, own, 0); });
  requireIndices(targets, classes);
  Tensor picked = generate(targets.shape(), [&](Scalars at) {
    at.insert(at.begin() + 1, toPosition(targets.at(at), classes));
    return scores.at(at);
  });
  Tensor weights = node.has(2) ? gather(node[2].expectShape(classes, "the weights"), targets, 0)
                               : full(targets.shape(), Scalar(1).to(scores.dtype()));
  auto unlessIgnored = [&](const Tensor &terms) {
    return map(counts, terms, [](X kept, X x) { return select(kept, x, 0); });
  };
  Tensor loss = unlessIgnored(picked * weights * -1);
  StringRef reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction != "none")
    loss = sum(loss, axesFrom(loss)).reshape({});
  if (reduction == "mean")
    loss = loss / sum(unlessIgnored(weights), axesFrom(weights)).reshape({});
  return loss.to(node[0].dtype());
}

Tensors softmaxCrossEntropy(Node &node) {
  Tensor logProbabilities = logSoftmax(node[0], node[0].axis(1));
  return {negativeLogLikelihood(node, logProbabilities), logProbabilities.to(node[0].dtype())};
}

} // namespace

const OperatorTable kReductionOperators = {
    {"ArgMax", 1, argExtreme<true>},
    {"ArgMin", 1, argExtreme<false>},
    {"CumProd", 26, cumProd},
    {"CumSum", 11, cumSum},
    {"Hardmax", 1, alongTrailingAxes<hardmax>},
    {"Hardmax", 13, alongAxis<hardmax>},
    {"LogCumSumExp", 29, logCumSumExp},
    {"LogSoftmax", 1, alongTrailingAxes<logSoftmax>},
    {"LogSoftmax", 13, alongAxis<logSoftmax>},
    {"LpNormalization", 1, lpNormalization},
    {"NegativeLogLikelihoodLoss", 12,
     [](Node &node) { return negativeLogLikelihood(node, node[0]); }},
    {"ReduceL1", 1, reduceNode<l1>},
    {"ReduceL2", 1, reduceNode<l2>},
    {"ReduceLogSum", 1, reduceNode<logSum>},
    {"ReduceLogSumExp", 1, reduceNode<logSumExp>},
    {"ReduceMax", 1, reduceNode<maximum>},
    {"ReduceMean", 1, reduceNode<average>},
    {"ReduceMin", 1, reduceNode<minimum>},
    {"ReduceProd", 1, reduceNode<product>},
    {"ReduceSum", 1, reduceNode<sum, 13>},
    {"ReduceSumSquare", 1, reduceNode<sumSquare>},
    {"Softmax", 1, alongTrailingAxes<softmax>},
    {"Softmax", 13, alongAxis<softmax>},
    {"SoftmaxCrossEntropyLoss", 12, softmaxCrossEntropy},
};

} // namespace stickle::onnx
