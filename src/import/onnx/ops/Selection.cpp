// Operators that sort, or whose results' sizes depend on the data.
#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/values/ControlFlow.h"
#include "import/onnx/values/Loops.h"
#include "import/onnx/values/Strings.h"

namespace stickle::onnx {
namespace {

/// The positions at which a list of bools is true.
Tensor positionsOf(const Tensor &flags) {
  if (std::optional<Integers> known = flags.integers()) {
    Scalars positions;
    for (auto [position, flag] : llvm::enumerate(*known))
      if (flag)
        positions.push_back(position);
    return Tensor::of(positions);
  }
  Size count = countFrom(sum(flags.to(DType::Int64), 0).item());
  return update(empty(count, DType::Int64), [&](const Buffer &out) {
    accumulate(flags.count(), {0}, [&](X position, const Scalars &found) {
      Scalar flag = flags.at(position);
      when(flag, [&] { out.set(found[0], position); });
      return Scalars{found[0] + select(flag, 1, 0)};
    });
  });
}

/// Takes `data`'s slices at positions that are known to be in range.
Tensor take(const Tensor &data, const Tensor &positions, int64_t axis = 0) {
  Shape shape = data.shape();
  shape[axis] = positions.count();
  return generate(shape, [&](Scalars at) {
    at[axis] = positions.at(at[axis]);
    return data.at(at);
  });
}

/// Whether, in one row, the element at `first` must come before the one at `second`.
using Precedes = function_ref<Scalar(X row, X first, X second)>;

/// For each row, the positions of its first `wanted` elements in a stable order. This is a merge
/// sort that cuts each run off at `wanted`, between two halves of a buffer.
Tensor sortedPositions(const Size &rows, const Size &length, const Size &wanted,
                       Precedes precedes) {
  auto mergeRuns = [&](const Buffer &work, X row, X side, X start, X width) {
    Scalar middle = min(start + width, length), leftEnd = min(middle, start + wanted);
    Scalar rightEnd = min(min(middle + width, length), middle + wanted);
    Size count = min(leftEnd - start + rightEnd - middle, wanted).size();
    accumulate(count, {start, middle}, [&](X step, const Scalars &next) {
      // An exhausted run reads the other's element, which is sure to have been written.
      Scalar hasLeft = next[0] < leftEnd, hasRight = next[1] < rightEnd;
      Scalar left = work.at({side, select(hasLeft, next[0], next[1])});
      Scalar right = work.at({side, select(hasRight, next[1], next[0])});
      Scalar takesRight = hasRight && (!hasLeft || precedes(row, right, left));
      work.set({1 - side, start + step}, select(takesRight, right, left));
      return Scalars{next[0] + select(takesRight, 0, 1), next[1] + select(takesRight, 1, 0)};
    });
  };
  Tensors buffers{empty({rows, wanted}, DType::Int64), empty({2, length}, DType::Int64)};
  return sequentially(buffers, [&](Buffers &out) {
    constexpr int64_t kMaxPasses = 48;
    Scalar passes = accumulate(kMaxPasses, {0}, [&](X pass, const Scalars &count) {
      return Scalars{count[0] + select((1 << pass) < length, 1, 0)};
    })[0];
    forEach(rows, [&](X row) {
      forEach(length, [&](X i) { out[1].set({0, i}, i); });
      forEach(passes.size(), [&](X pass) {
        Scalar width = 1 << pass;
        forEach(length.ceilDiv(2 * width.size()),
                [&](X pair) { mergeRuns(out[1], row, pass & 1, pair * 2 * width, width); });
      });
      forEach(wanted, [&](X i) { out[0].set({row, i}, out[1].at({passes & 1, i})); });
    });
  })[0];
}

/// The same for a few, in one pass that inserts into a sorted list. Most elements lose to the
/// list's last, and cost one comparison.
Tensor leadingPositions(const Size &rows, const Size &length, const Size &wanted,
                        Precedes precedes) {
  auto insert = [&](const Buffer &list, X row, X newcomer) {
    Size last = min(newcomer, wanted - 1).size();
    Scalar slot = accumulate(last, {last}, [&](X step, const Scalars &vacant) {
      Scalar place = last - 1 - step, other = list.at({row, place});
      Scalar overtakes = precedes(row, newcomer, other);
      when(overtakes, [&] { list.set({row, place + 1}, other); });
      return Scalars{select(overtakes, place, vacant[0])};
    })[0];
    list.set({row, slot}, newcomer);
  };
  return update(zeros({rows, wanted}, DType::Int64), [&](const Buffer &out) {
    forEachIndex({rows, Size::min(wanted, 1) * length}, [&](Scalars at) {
      when(at[1] < wanted || precedes(at[0], at[1], out.at({at[0], wanted - 1})),
           [&] { insert(out, at[0], at[1]); });
    });
  });
}

/// NaN counts as the greatest number, so that the order is total.
Scalar isLess(X x, X y) { return x.dtype().isFloat() ? x < y || (isNaN(y) && !isNaN(x)) : x < y; }

Tensor nonZero(Node &node) {
  Tensor input = node[0], positions = positionsOf(input.to(DType::Bool).flatten());
  return generate({input.rank(), positions.count()}, [&](Scalars at) {
    Scalar coordinate = 0;
    for (auto [axis, index] :
         llvm::enumerate(nn::delinearize(positions.at(at[1]).size(), input.shape())))
      coordinate = select(at[0] == axis, index, coordinate);
    return coordinate;
  });
}

Tensor compress(Node &node) {
  Tensor input = node.hasAttribute("axis") ? node[0] : node[0].flatten();
  int64_t axis = input.axis(node.integer("axis", 0));
  Tensor flags = node[1].expectRank(1, "the condition").to(DType::Bool);
  return take(input, positionsOf(flags.sliceAxis(0, 0, Size::min(flags.count(), input.dim(axis)))),
              axis);
}

Tensors topK(Node &node) {
  node.ignore({"sorted"});
  int64_t axis = node[0].axis(node.integer("axis", -1));
  Tensor input = node[0].moveAxis(axis, -1), rows = input.flattenAt(-1);
  Size k = checkedSize(node.opset < 10 ? node.integer("k") : node[1].item(), "k");
  require(Scalar(k) <= rows.dim(1), "k is {}, but the axis has {} elements", {k, rows.dim(1)});
  bool largest = node.flag("largest", true);
  auto precedes = [&](X row, X i, X j) {
    return isLess(rows.at({row, largest ? j : i}), rows.at({row, largest ? i : j}));
  };
  constexpr int64_t kMaxInserted = 64;
  Tensor order = branch(
      Scalar(k) <= kMaxInserted,
      [&] { return Tensors{leadingPositions(rows.dim(0), rows.dim(1), k, precedes)}; },
      [&] { return Tensors{sortedPositions(rows.dim(0), rows.dim(1), k, precedes)}; })[0];
  Tensor values =
      generate(order.shape(), [&](Scalars at) { return rows.at({at[0], order.at(at)}); });
  Shape shape = join({input.dims(0, -1), {k}});
  return {values.reshape(shape).moveAxis(-1, axis), order.reshape(shape).moveAxis(-1, axis)};
}

Tensors unique(Node &node) {
  Tensor input = node.hasAttribute("axis") ? node[0] : node[0].flatten();
  int64_t axis = input.axis(node.integer("axis", 0));
  Tensor slices = (holdsStrings(input) ? rankStrings(input) : input).moveAxis(axis, 0).flattenAt(1);
  Size length = slices.dim(0);
  auto precedes = [&](X, X i, X j) {
    return accumulate(slices.dim(1), {truth(false)}, [&](X step, const Scalars &later) {
      Scalar column = slices.dim(1) - 1 - step, x = slices.at({i, column}),
             y = slices.at({j, column});
      return Scalars{isLess(x, y) || (!isLess(y, x) && later[0])};
    })[0];
  };
  Tensor order = sortedPositions(1, length, length, precedes).flatten();

  // Equal slices are now runs of `order`, each led by its first occurrence.
  Tensor starts = positionsOf(generate(length, [&](Scalars i) {
    return i[0] == 0 || precedes(0, order.at(max(i[0] - 1, 0)), order.at(i));
  }));
  Size count = starts.count();
  Tensor firsts = take(order, starts);
  Tensor counts = generate(count, [&](Scalars i) {
    return select(i[0] + 1 < count, starts.at(min(i[0] + 1, count - 1)), length) - starts.at(i);
  });
  if (!node.flag("sorted", true)) {
    Tensor appearance = sortedPositions(1, count, count, [&](X, X i, X j) {
                          return firsts.at(i) < firsts.at(j);
                        }).flatten();
    for (Tensor *list : {&starts, &firsts, &counts})
      *list = take(*list, appearance);
  }
  Tensor inverse = update(empty(length, DType::Int64), [&](const Buffer &out) {
    forEach(count, [&](X run) {
      forEach(counts.at(run).size(), [&](X i) { out.set(order.at(starts.at(run) + i), run); });
    });
  });
  return {take(input, firsts, axis), firsts, inverse, counts};
}

/// Each box as [low, high] on two axes.
Tensor cornersOf(const Tensor &boxes, bool centred) {
  return generate({boxes.dim(0), boxes.dim(1), 2, 2}, [&](Scalars at) {
    Scalar a = boxes.at({at[0], at[1], at[2]}), b = boxes.at({at[0], at[1], at[2] + 2});
    return centred ? select(at[3] == 0, a - b / 2, a + b / 2)
                   : select(at[3] == 0, min(a, b), max(a, b));
  });
}

Scalar overlapOf(const Tensor &corners, X batch, X first, X second) {
  Scalar shared = 1, firstArea = 1, secondArea = 1;
  for (int64_t axis : llvm::seq(2)) {
    auto edge = [&](X box, int64_t side) { return corners.at({batch, box, axis, side}); };
    shared = shared *
             max(min(edge(first, 1), edge(second, 1)) - max(edge(first, 0), edge(second, 0)), 0);
    firstArea = firstArea * (edge(first, 1) - edge(first, 0));
    secondArea = secondArea * (edge(second, 1) - edge(second, 0));
  }
  return shared / (firstArea + secondArea - shared);
}

Tensor nonMaxSuppression(Node &node) {
  Tensor scores = node[1].expectRank(3, "the scores");
  Size batches = scores.dim(0), classes = scores.dim(1), boxes = scores.dim(2);
  Tensor corners = cornersOf(node[0].expectShape({batches, boxes, 4}, "the boxes"),
                             node.flag("center_point_box"));
  Size most = clamp(node.scalar(2, 0).size(), 0, boxes).size();
  Scalar mostOverlap = node.scalar(3, 0.0), leastScore = node.scalar(4, -HUGE_VAL);
  Tensor rows = scores.flattenAt(2);
  Tensor order = sortedPositions(rows.dim(0), boxes, boxes, [&](X row, X i, X j) {
    return isLess(rows.at({row, j}), rows.at({row, i}));
  });

  Tensors buffers{empty({rows.dim(0) * most, 3}, DType::Int64), zeros(Size(1), DType::Int64)};
  Tensors results = sequentially(buffers, [&](Buffers &out) {
    forEachIndex({batches, classes}, [&](Scalars at) {
      Scalar row = at[0] * classes + at[1], first = out[1].at({0});
      forEach(boxes, [&](X rank) {
        Scalar box = order.at({row, rank}), next = out[1].at({0});
        when(next - first < most && rows.at({row, box}) > leastScore, [&] {
          Scalar hidden =
              accumulate((next - first).size(), {truth(false)}, [&](X i, const Scalars &any) {
                return Scalars{any[0] || overlapOf(corners, at[0], box, out[0].at({first + i, 2})) >
                                             mostOverlap};
              })[0];
          when(!hidden, [&] {
            for (auto [column, entry] : llvm::enumerate(Scalars{at[0], at[1], box}))
              out[0].set({next, column}, entry);
            out[1].set({0}, next + 1);
          });
        });
      });
    });
  });
  return results[0].sliceAxis(0, 0, countFrom(results[1].item()));
}

} // namespace

const OperatorTable kSelectionOperators = {
    {"Compress", 9, compress}, {"NonMaxSuppression", 10, nonMaxSuppression},
    {"NonZero", 9, nonZero},   {"TopK", 1, topK},
    {"Unique", 11, unique},
};

} // namespace stickle::onnx
