// Along an outer axis, a whole line of totals advances at once, in vectors. Along the innermost,
// each step waits for the last, unless the terms may be regrouped.
#include "import/onnx/ops/Scans.h"

#include "import/NumberType.h"
#include "import/onnx/Operators.h"
#include "import/onnx/ops/Axes.h"
#include "import/onnx/values/ControlFlow.h"
#include "import/onnx/values/Loops.h"
#include "import/onnx/values/RuntimeTensors.h"

namespace stickle::onnx {
namespace {

/// So many totals stay in the first-level cache, and are read in runs that the CPU prefetches.
constexpr int64_t kMaxColumnsTogether = 2048;
/// Fewer would leave most of a vector empty.
constexpr int64_t kMinColumnsTogether = 5;
/// A total stays in a register for this many steps.
constexpr int64_t kStepsTogether = 4;
/// Whole vectors on every target.
constexpr int64_t kColumnUnit = 16;

struct Scan {
  Tensor apply(const Tensor &input, X along) const {
    Shape around = Axes({along.to(DType::Index)}, input.rank()).around(input.shape());
    return branch(
        Scalar(around[2]) == 1,
        [&] {
          Tensor rows = input.reshape({around[0] * around[2], around[1]});
          return Tensors{scanRows(rows).reshape(input.shape())};
        },
        [&] {
          Tensor columns = input.reshape(around);
          return branch(
              Scalar(around[2]) < kMinColumnsTogether,
              [&] { return Tensors{scanOneByOne(columns).reshape(input.shape())}; },
              [&] { return Tensors{scanColumns(columns).reshape(input.shape())}; });
        })[0];
  }

  /// A long running total would drift in a narrower type.
  Scalar start(DType dtype) const { return identity.to(dtype.isFloat() ? DType::Float64 : dtype); }

  /// Takes in the element of a step, which `at` gives along axis 1, and gives the new total.
  Scalar advance(const Tensor &input, const Buffer &out, Scalars at, X before) const {
    if (isReversed)
      at[1] = input.dim(1) - 1 - at[1];
    Scalar after = combine(before, input.at(at));
    out.set(at, isExclusive ? before : after);
    return after;
  }

  Tensor scanRows(const Tensor &rows) const {
    // Regrouped in their own precision, the sums of positive numbers might not rise steadily.
    if (isSum && rows.dtype() != DType::Float64)
      return sumRows(rows);
    return scanOneByOne(rows.unsqueeze(2)).reshape(rows.shape());
  }

  /// Each column's total stays in a register.
  Tensor scanOneByOne(const Tensor &input) const {
    return update(empty(input.shape(), input.dtype()), [&](const Buffer &out) {
      forEachOnThreads(input.dim(0), [&](Scalars outer) {
        forEach(input.dim(2), [&](X column) {
          accumulate(input.dim(1), {start(input.dtype())}, [&](X step, const Scalars &total) {
            return Scalars{advance(input, out, {outer[0], step, column}, total[0])};
          });
        });
      });
    });
  }

  Tensor sumRows(const Tensor &rows) const {
    DType dtype = rows.dtype();
    Tensor terms =
        dtype.bits() >= 32 ? rows : rows.to(dtype.isFloat() ? DType::Float32 : DType::Int32);
    Result<void> sums(terms.shape(), terms.dtype());
    STICKLE_RUNTIME(stickleComputeRunningSums)
        .call(builder(), kAnyAlignment,
              {numberTypeOf(terms.value()), isExclusive, isReversed, rows.dim(0), rows.dim(1),
               in<void>(terms), sums});
    return sums.tensor().to(dtype);
  }

  Tensor scanColumns(const Tensor &input) const {
    Size width = input.dim(2), blocks = width.ceilDiv(kMaxColumnsTogether);
    Size blockWidth = blocks == 1 ? width : width.ceilDiv(blocks).roundUp(kColumnUnit);
    Size length = input.dim(1), groups = length.floorDiv(kStepsTogether);
    // A short axis is one group, whose totals need no memory.
    bool isShort = length.constant() && length.constant() <= kStepsTogether;
    Tensors buffers{empty(input.shape(), input.dtype())};
    if (!isShort)
      buffers.push_back(full({input.dim(0), width}, start(input.dtype())));
    return sequentially(buffers, [&](Buffers &own) {
      forEachOnThreads({input.dim(0), blocks}, [&](Scalars item) {
        Scalar firstColumn = item[1] * blockWidth;
        auto advanceBy = [&](int64_t count, X firstStep) {
          forEachInLanes(clamp(width - firstColumn, 0, blockWidth).size(), [&](X offset) {
            Scalars place{item[0], firstColumn + offset};
            Scalar total = isShort ? start(input.dtype()) : own[1].at(place);
            for (int64_t step : llvm::seq(count))
              total = advance(input, own[0], {place[0], firstStep + step, place[1]}, total);
            if (!isShort)
              own[1].set(place, total);
          });
        };
        if (isShort)
          return advanceBy(*length.constant(), 0);
        forEach(groups, [&](X group) { advanceBy(kStepsTogether, group * kStepsTogether); });
        forEach(length.mod(kStepsTogether),
                [&](X step) { advanceBy(1, step + groups * kStepsTogether); });
      });
    })[0];
  }

  Scalar identity;
  Scalar (*combine)(X total, X element);
  bool isExclusive = false, isReversed = false, isSum = false;
};

Tensor cumulative(Node &node, Scan scan) {
  if (node[0].dtype() == DType::String || node[0].dtype().isBool())
    refuse("expected numbers, but found {0}", node[0].dtype().isBool() ? "bools" : "strings");
  scan.isExclusive = node.flag("exclusive");
  scan.isReversed = node.flag("reverse");
  return scan.apply(node[0], node[1].item());
}

} // namespace

Tensor cumSum(Node &node) {
  return cumulative(node,
                    {.identity = 0, .combine = [](X a, X b) { return a + b; }, .isSum = true});
}

Tensor cumProd(Node &node) {
  return cumulative(node, {1, [](X a, X b) { return a * b; }});
}

Tensor logCumSumExp(Node &node) {
  auto add = [](X total, X x) {
    // Equal infinities have no difference.
    return max(total, x) + softplus(select(total == x, 0, -abs(total - x)));
  };
  return Scan{-HUGE_VAL, add}.apply(node[0].expectFloats("the input"), node.integer("axis", 0));
}

} // namespace stickle::onnx
