// Operators that give the same elements another shape.
#include "import/onnx/ops/Axes.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/values/Assumptions.h"

namespace stickle::onnx {
namespace {

/// A size that was read from a tensor's shape, as exporters write most of them.
bool isFromShape(const Scalar &size) { return !size.integer() && size.isKnownNonNegative(); }

/// Whether `size` depends only on sizes that `input`'s do, going by their names.
bool isMadeOfSizesOf(const Size &size, const Tensor &input) {
  auto forEachPart = [](const Size &whole, function_ref<void(Value, unsigned)> visit) {
    assumptions().byName(whole).substituteDimensions([&](Value tensor, unsigned axis) {
      visit(tensor, axis);
      return nn::sizeOf(tensor, axis);
    });
  };
  DenseSet<std::pair<Value, unsigned>> parts;
  for (const Size &own : input.shape())
    forEachPart(own, [&](Value tensor, unsigned axis) { parts.insert({tensor, axis}); });
  bool isCovered = true;
  forEachPart(size,
              [&](Value tensor, unsigned axis) { isCovered &= parts.contains({tensor, axis}); });
  return isCovered;
}

/// As in `mask.view(ids.size(0), -1)`. The size for -1 is only known if the other one is the
/// mask's.
void assumeNamesakesEqual(const Scalars &sizes, const Tensor &input) {
  for (const Scalar &size : sizes) {
    if (!isFromShape(size) || llvm::is_contained(input.shape(), size.size()))
      continue;
    Size named = assumptions().byName(size.size());
    const auto *own = llvm::find_if(
        input.shape(), [&](const Size &other) { return assumptions().byName(other) == named; });
    if (own != input.shape().end())
      assume(Scalar(*own) == size, kReshapeCase, "sizes of one name are {} and {}",
             {*own, size.size()});
  }
}

/// Whether the size for -1 is fixed if each other size means itself.
bool infersFixedSize(const Scalars &sizes, const Tensor &input) {
  Size given = 1;
  for (const Scalar &size : sizes)
    given *= size.integer() == -1 ? 1 : size.size();
  return assumptions()
      .byName(input.count())
      .floorDiv(assumptions().byName(given))
      .constant()
      .has_value();
}

/// Replaces each 0 by the input's size on that axis. But a size for which `meansItself` holds
/// stays, so that it is still known. That is wrong only in a call where it is 0 and a copy would
/// have given a valid shape, which is assumed not to come.
void copyZeros(Scalars &sizes, const Tensor &input, function_ref<bool(const Size &)> meansItself) {
  Scalar skipsCopy = truth(false), staysEmpty = truth(false);
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    bool mayCopy = axis < input.rank() && size.size() != input.dim(axis);
    if (mayCopy && isFromShape(size) && meansItself(size.size())) {
      Scalar isEmpty = Scalar(input.dim(axis)) == 0;
      skipsCopy = skipsCopy || (size == 0 && !isEmpty);
      staysEmpty = staysEmpty || (size == 0 && isEmpty);
      continue;
    }
    if (mayCopy) {
      Scalar copied = select(size == 0, Scalar::dimension(input.dim(axis)), size);
      size = size.isKnownNonNegative() ? Scalar::dimension(copied.size()) : copied;
    }
    staysEmpty = staysEmpty || size == 0 || size == -1;
  }
  // After the copy, an empty input would need another size to keep the result empty.
  Scalar copyWouldFail = Scalar(input.count()) == 0 && !staysEmpty;
  if (skipsCopy.integer() != 0)
    assume(!skipsCopy || copyWouldFail, kReshapeCase,
           "without `allowzero`, a size of 0 copies another size");
}

Scalars listedSizes(Node &node) {
  if (node.hasDynamicList(1)) {
    Tensor list = node[1].expectIntegers("shape").flatten();
    Scalars sizes = list.expectDim(0, node.declaredRank(), "the shape").elements();
    return llvm::map_to_vector<4>(sizes, [](X size) { return size.to(DType::Index); });
  }
  std::optional<Scalars> sizes = node.list("shape", 1, 5);
  if (!sizes)
    refuse("the shape is missing");
  return *sizes;
}

Tensor reshape(Node &node) {
  Tensor input = node[0];
  Scalars sizes = listedSizes(node);
  expectPossibleShape(Shape(sizes.size(), 1));
  bool infers = llvm::any_of(sizes, [](X size) { return size.integer() == -1; });
  // Known sizes serve the nodes that follow. Of an output, only its description can gain.
  bool isLast = node.isLast();
  bool assumes =
      !assumptions().accepts(kReshapeCase) && (!isLast || !infers || infersFixedSize(sizes, input));
  if (assumes && infers)
    assumeNamesakesEqual(sizes, input);
  if (!node.flag("allowzero"))
    copyZeros(sizes, input, [&](const Size &size) {
      return assumes && (!isLast || isMadeOfSizesOf(size, input));
    });

  Scalar inferredCount = 0;
  Size given = 1;
  for (const Scalar &size : sizes) {
    inferredCount = inferredCount + select(size == -1, 1, 0);
    given *= select(size == -1, 1, size).size();
  }
  require(inferredCount <= 1, "only one size may be -1");
  for (Scalar &size : sizes)
    size = select(size == -1, Scalar::dimension(input.count().floorDiv(given)), size);
  return input.reshapeChecked(checkedShape(sizes));
}

/// Without a list, each size of 1 goes. A dynamic size is assumed to be another.
Scalars findUnitAxes(Node &node) {
  Scalars axes;
  Tensor input = node[0];
  for (auto [axis, size] : llvm::enumerate(input.shape())) {
    std::string remedy = llvm::formatv("{0}{1}:{2}", kSqueezeCase, node.name(), axis);
    assumptions().nodeCases.insert(remedy);
    if (assumptions().byName(size) == 1 || assumptions().accepts(remedy)) {
      axes.push_back(axis);
    } else if (!size.constant()) {
      assume(Scalar(size) != 1, remedy,
             "without `axes`, the dynamic size of 1 on axis {} would change the rank", Size(axis));
      assumptions().squeezeThatKeptAnAxis = node.name();
    }
  }
  return axes;
}

Axes axesToSqueeze(Node &node) {
  int64_t rank = node[0].rank();
  if (node.hasDynamicList(1)) {
    auto areUnits = llvm::map_to_vector(dimensionsOf(node[0]), [](X size) { return size == 1; });
    return Axes::ofAnyLength(node[1], areUnits).expectCount(rank - node.declaredRank());
  }
  Scalars list = node.list("axes", 1, 13).value_or(Scalars());
  return {list.empty() ? findUnitAxes(node) : list, rank};
}

Tensor squeeze(Node &node) {
  Tensor input = node[0];
  Axes axes = axesToSqueeze(node);
  for (auto [axis, size] : llvm::enumerate(input.shape()))
    require(!axes.contains(axis) || Scalar(size) == 1, "axis {} has size {}, not 1", {axis, size});
  return input.reshape(axes.removeFrom(input.shape()));
}

Tensor unsqueeze(Node &node) {
  Tensor input = node[0];
  if (node.hasDynamicList(1)) {
    int64_t rank = node.declaredRank();
    expectPossibleShape(Shape(rank, 1));
    Axes axes = Axes::ofAnyLength(node[1], Scalars(rank, truth(false)));
    return input.reshape(axes.expectCount(rank - input.rank()).insertInto(input.shape()));
  }
  std::optional<Scalars> list = node.list("axes", 1, 13);
  if (!list)
    refuse("the axes are missing");
  expectPossibleShape(Shape(input.rank() + list->size(), 1));
  return input.reshape(Axes(*list, input.rank() + list->size()).insertInto(input.shape()));
}

} // namespace

const OperatorTable kReshapingOperators = {
    {"Flatten", 1, [](Node &node) { return node[0].flattenAt(node.integer("axis", 1)); }},
    {"Reshape", 1, reshape},
    {"Squeeze", 1, squeeze, "without `axes`, see [assumptions](#assumptions)"},
    {"Unsqueeze", 1, unsqueeze},
};

} // namespace stickle::onnx
