// GroupedMatMul, in which each token chooses some of a stack of matrices, as in a mixture of
// experts. A slot is one choice of one token, and gives one row of the result.
#include "import/onnx/ops/Indexing.h"
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Products.h"
#include "import/onnx/values/ControlFlow.h"
#include "import/onnx/values/Loops.h"

namespace stickle::onnx {
namespace {

/// With fewer slots than this for each group, laying its matrix out for a GEMM does not pay.
constexpr int64_t kSlotsWorthSorting = 4;

struct GroupedProduct {
  Tensor tokens, weights, choices;
  bool transposed;
  Size groups = weights.dim(0), slots = choices.count();
  Size inner = weights.dim(transposed ? 2 : 1), outputs = weights.dim(transposed ? 1 : 2);

  Scalar tokenOf(X slot) const { return slot.size().floorDiv(choices.dim(1)); }

  /// Reads a whole matrix for each slot.
  Tensor slotBySlot() const {
    auto term = [&](Scalars at, Scalars k) {
      Scalar group = toPosition(choices.at({at[0], at[1]}), groups);
      return tokens.at({at[0], k[0]}) *
             (transposed ? weights.at({group, at[2], k[0]}) : weights.at({group, k[0], at[2]}));
    };
    return generateSum(join({choices.shape(), {outputs}}), inner, tokens.dtype(), term);
  }

  /// A counting sort by group. Gives the bounds between groups, the slot at each place, and the
  /// place of each slot.
  Tensors sortSlots() const {
    Tensor flat = choices.flatten();
    Tensors blanks{zeros(groups + 1, DType::Int64), empty(slots, DType::Int64),
                   empty(slots, DType::Int64)};
    return sequentially(blanks, [&](Buffers &out) {
      const Buffer &bounds = out[0];
      auto advance = [&](X slot) {
        Scalar end = toPosition(flat.at(slot), groups) + 1, before = bounds.at(end);
        bounds.set(end, before + 1);
        return before;
      };
      forEach(slots, advance);
      // Each group's count becomes its start, and grows to its end as the slots are placed.
      accumulate(groups, {Scalar(0).to(DType::Int64)}, [&](X group, const Scalars &start) {
        Scalar count = bounds.at(group + 1);
        bounds.set(group + 1, start[0]);
        return Scalars{start[0] + count};
      });
      forEach(slots, [&](X slot) {
        Scalar place = advance(slot);
        out[1].set(place, slot);
        out[2].set(slot, place);
      });
    });
  }

  /// One matrix product for each group.
  Tensor groupByGroup() const {
    Tensors sorted = sortSlots();
    Tensor blank = zeros({slots, outputs}, tokens.dtype().promoted());
    Tensor products = repeat(groups, {blank}, [&](const Size &group, const Tensors &before) {
      Size start = countFrom(sorted[0].at({group}));
      Size count = countFrom(sorted[0].at({group + 1}) - start);
      Tensor rows = generate({count, inner}, [&](Scalars at) {
        return tokens.at({tokenOf(sorted[1].at(start + at[0])), at[1]});
      });
      Tensor matrix = weights.sliceAxis(0, group, 1).squeeze(0);
      return Step{{before[0].with(0, start, matmul(rows, matrix, {.rhs = transposed}))}};
    })[0];
    return gather(products, sorted[2].reshape(choices.shape()), 0);
  }
};

Tensor groupedMatMul(Node &node) {
  bool transposed = node.flag("transB");
  Tensor weights = node[1].expectRank(3, "the weights").expectFloats("the weights");
  Tensor tokens = node[0].expectRank(2, "the input");
  GroupedProduct product{
      tokens.expectDim(1, weights.dim(transposed ? 2 : 1), "the input"), weights,
      node[2].expectRank(2, "the indices").expectDim(0, tokens.dim(0), "the indices"), transposed};
  if (tokens.dtype() != weights.dtype())
    refuse("cannot multiply {0} by {1}", tokens.dtype().name(), weights.dtype().name());
  requireWithin(product.choices, 0, product.groups - 1, "group");

  Scalar groups = product.groups;
  Tensor sums = branch(
      groups > 0 && product.slots > kSlotsWorthSorting * groups,
      [&] { return Tensors{product.groupByGroup()}; },
      [&] { return Tensors{product.slotBySlot()}; })[0];
  if (node.has(3))
    sums = sums + gather(node[3].expectShape({product.groups, product.outputs}, "the bias"),
                         product.choices, 0);
  return sums.to(tokens.dtype());
}

} // namespace

const OperatorTable kGroupedProductOperators = {
    {"GroupedMatMul", 29, groupedMatMul},
};

} // namespace stickle::onnx
