// Loops for groups without a schedule. Axes that every access walks contiguously become one
// loop, and lanes run along the innermost. A few steps of one loop may be unrolled into *phases*,
// which share their loads and their stores. Borders get a loop of their own.
#include "cpu/schedule/Schedules.h"

#include "cpu/codegen/Blocking.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace stickle::cpu {
namespace {

/// A transposing group is unrolled over a square of this side, unless it is long.
constexpr int64_t kTransposedSide = 8, kMaxUnrolledMembers = 6;
/// Longer rows of a transpose are cut into blocks, whose source stays in the cache.
constexpr int64_t kMaxTransposedRow = 2048, kTransposedBlockRows = 64, kTransposedBlockLength = 256;
/// Borders up to this long are computed an element at a time.
constexpr int64_t kMaxBorder = 64;

struct Loop {
  /// The innermost of the axes that the loop covers; the others stay at 0.
  unsigned axis;
  Size size;
};

/// Such a function is one long chain of steps, and the CPU needs several to keep it busy.
bool isLoneExponential(const FusedGroup &group) {
  auto op = dyn_cast<linalg::GenericOp>(group.root);
  return op && group.members.size() == 1 && getElementTypeOrSelf(op.getResult(0)).isF32() &&
         llvm::any_of(*op.getBody(), llvm::IsaPred<math::ExpOp, math::TanhOp, nn::SigmoidOp>);
}

/// The loops over a group's domain from one axis on.
class LoopNest {
public:
  LoopNest(Kernel &kernel, const FusedGroup &group, unsigned firstAxis)
      : kernel(kernel), group(group), accesses(group, kernel.inlined, kernel.library),
        elements(kernel) {
    Shape domain = group.domain();
    indices.resize(domain.size());
    for (unsigned axis : llvm::reverse(llvm::seq<unsigned>(firstAxis, domain.size()))) {
      if (domain[axis] == 1)
        continue;
      if (!loops.empty() && accesses.canMerge(axis, loops.front().axis, loops.front().size))
        loops.front().size *= domain[axis];
      else
        loops.insert(loops.begin(), {axis, domain[axis]});
    }

    bool isMap = accesses.isVectorizable() && !accesses.reduces() && !loops.empty();
    if (isMap && group.members.size() <= kMaxUnrolledMembers)
      choosePhases();

    if (!loops.empty())
      lineLength = loops.back().size;
    int64_t registers = phases > 1 ? 1 : isLoneExponential(group) ? 4 : 2;
    if (!accesses.isVectorizable())
      elements.forbidVectors();
    else if (!loops.empty() && !accesses.prefersLanesInReduction())
      width = chooseWidth(lineLength, kernel.lanes(), accesses.reduces() ? 4 : registers);
    if (phases > 1)
      return;

    if (loops.size() > 1 && width >= kTransposedSide && !accesses.reduces() &&
        group.members.size() <= kMaxUnrolledMembers &&
        accesses.readsTransposed(loops[loops.size() - 2].axis, loops.back().axis))
      width = unrolledRows = kTransposedSide;
    else if (isMap && width > 1)
      findInterior();
  }

  void choosePhases() {
    constexpr int64_t kMaxPhases = VectorContext::kMaxShuffledStride;
    auto isShort = [&](const Loop &loop) {
      return loop.size.constant() > 1 && loop.size.constant() <= kMaxPhases;
    };
    auto isLong = [&](const Loop &loop) { return loop.size.estimate() >= kernel.lanes(); };
    Loop &inner = loops.back();
    if (loops.size() > 1) {
      // Few channels, in the result or in what it is transposed from.
      Loop &outer = loops[loops.size() - 2];
      if (isShort(inner) && isLong(outer) && accesses.isEvenAlong(outer.axis))
        return unroll(inner, inner.size.estimate());
      if (isShort(outer) && isLong(inner) && accesses.readsTransposed(outer.axis, inner.axis))
        return unroll(outer, outer.size.estimate());
    }
    // An enlarged image.
    if (int64_t period = accesses.periodAlong(inner.axis);
        period > 1 && inner.size.mod(period) == 0)
      return unroll(inner, period);
    // Channels that are sampled at the same places.
    for (Loop &outer : llvm::drop_end(loops))
      for (int64_t count = kMaxPhases; count > 1; --count)
        if (outer.size.mod(count) == 0 && isLong(inner) &&
            accesses.sharesIndices(outer.axis, inner.axis))
          return unroll(outer, count);
  }

  void unroll(Loop &loop, int64_t count) {
    phases = count;
    phaseAxis = loop.axis;
    loop.size = loop.size.floorDiv(count);
    if (loop.size == 1)
      loops.erase(&loop);
  }

  /// The range of the innermost loop in which no margin is negative, if that is most of it.
  void findInterior() {
    const auto &[axis, size] = loops.back();
    Size first = 0, end = size;
    for (auto [atZero, atOne] :
         llvm::zip_equal(accesses.marginsAlong(axis, 0), accesses.marginsAlong(axis, 1))) {
      if (atOne - atZero == 1)
        first = Size::max(first, 0 - atZero);
      else
        end = Size::min(end, atZero + 1);
    }
    int64_t border = (size - end + first).estimate();
    if (border > 0 && (accesses.isEvenAlong(axis) ? 4 : 1) * border <= kMaxBorder)
      interior = {first, end};
  }

  /// Writes the loops from `depth` on, the first of them over `count` indices from `begin`.
  void write(unsigned depth, const Size &begin, const Size &count) {
    Size unrolled = 0;
    if (depth + 2 == loops.size() && unrolledRows > 1) {
      unrolled = count - count.mod(unrolledRows);
      writeSquares(begin, begin + unrolled);
    }
    if (unrolled == count)
      return;
    if (depth + 1 < loops.size())
      return buildLoop(kernel.builder, begin + unrolled, begin + count, [&](const Size &index) {
        indices[loops[depth].axis] = index;
        if (depth + 2 == loops.size())
          return write(depth + 1, lineBegin, lineLength);
        write(depth + 1, 0, loops[depth + 1].size);
      });
    if (interior)
      return writeWithBorders(begin, count);
    buildVectorMap(kernel.builder, begin, count, width, [&](const VectorContext &lanes) {
      if (!loops.empty())
        indices[loops[depth].axis] = lanes.index();
      ElementEmitter inner = elements.across(lanes);
      if (phases == 1)
        return group.write(inner, indices);
      inner.unrollPhases(phases, [&](ElementEmitter &own, int64_t phase) {
        Shape point = indices;
        point[phaseAxis] = indices[phaseAxis] * phases + phase;
        group.write(own, point);
      });
    });
  }

  void writeWithBorders(const Size &begin, const Size &count) {
    ImplicitLocOpBuilder &builder = kernel.builder;
    unsigned axis = loops.back().axis;
    auto within = [&](const Size &index, const Size &least) {
      return materialize(builder, Size::min(Size::max(index, least), begin + count));
    };
    Size first = within(interior->first, begin), end = within(interior->second, first);
    buildVectorMap(builder, first, end - first, width, [&](const VectorContext &lanes) {
      indices[axis] = lanes.index();
      ElementEmitter inner = elements.across(lanes);
      inner.assumeInside(accesses.marginsAlong(axis, lanes.index()));
      group.write(inner, indices);
    });
    // One loop for both borders, so that their code is written once.
    buildLoop(builder, begin, begin + count - (end - first), [&](const Size &step) {
      Expr index = exprOf(builder, step);
      indices[axis] = Size::symbol(
          select(index < exprOf(builder, first), index, exprOf(builder, step + end - first)));
      ElementEmitter inner = elements;
      group.write(inner, indices);
    });
  }

  /// The two innermost loops, a square at a time.
  void writeSquares(const Size &begin, const Size &end) {
    const Loop &outer = loops[loops.size() - 2], &inner = loops.back();
    buildLoop(kernel.builder, begin, end, unrolledRows, [&](Value counter) {
      buildVectorMap(kernel.builder, lineBegin, lineLength, width, [&](const VectorContext &lanes) {
        indices[inner.axis] = lanes.index();
        elements.across(lanes).unrollRows(counter, unrolledRows,
                                          [&](ElementEmitter &row, const Size &index) {
                                            indices[outer.axis] = index;
                                            group.write(row, indices);
                                          });
      });
    });
  }

  void writeWhole() { write(0, 0, loops.empty() ? 1 : loops.front().size); }

  Kernel &kernel;
  const FusedGroup &group;
  AccessAnalysis accesses;
  ElementEmitter elements;
  Shape indices;
  SmallVector<Loop> loops;
  /// The part of the innermost loop that the loops around it run.
  Size lineBegin, lineLength;
  int64_t width = 1, unrolledRows = 1, phases = 1;
  unsigned phaseAxis = 0;
  std::optional<std::pair<Size, Size>> interior;
};

} // namespace

Size writeMap(Kernel &kernel, const FusedGroup &group) {
  LoopNest nest(kernel, group, 0);
  if (nest.loops.empty()) {
    nest.writeWhole();
    return 1;
  }

  // Inner loops that are known to be short go into an item whole. The next one is cut into blocks.
  int64_t points = std::max<int64_t>(nn::product(group.domain()).estimate(), 1);
  double cyclesPerPoint = std::max(double(group.cycles().estimate()) / points, 0.5) * nest.phases;
  int64_t block = std::ceil(kernel.tuning().cyclesPerItem / cyclesPerPoint);
  unsigned cut = nest.loops.size() - 1;
  if (nest.unrolledRows > 1)
    block = llvm::divideCeil(block, std::max<int64_t>(nest.loops[cut--].size.estimate(), 1));
  for (; cut > 0; --cut) {
    std::optional<int64_t> size = nest.loops[cut].size.constant();
    if (!size || *size > std::max(block, 4 * nest.width))
      break;
    block = llvm::divideCeil(block, std::max<int64_t>(*size, 1));
  }
  int64_t unit = cut + 1 == nest.loops.size()   ? nest.width
                 : cut + 2 == nest.loops.size() ? nest.unrolledRows
                                                : 1;
  block = llvm::alignTo(block, unit);

  const Size &size = nest.loops[cut].size;
  Shape grid;
  for (const Loop &loop : ArrayRef(nest.loops).take_front(cut))
    grid.push_back(loop.size);
  Size line = nest.lineLength;
  bool cutsLines = nest.unrolledRows > 1 && cut + 2 == nest.loops.size() &&
                   line.estimate(2 * kMaxTransposedRow) > kMaxTransposedRow;
  if (cutsLines) {
    block = kTransposedBlockRows;
    grid.push_back(materialize(kernel.outside, line.ceilDiv(kTransposedBlockLength)));
  }
  grid.push_back(materialize(kernel.outside, size.ceilDiv(block)));
  forEachItem(kernel, grid, [&](ArrayRef<Size> place) {
    for (unsigned depth : llvm::seq(cut))
      nest.indices[nest.loops[depth].axis] = place[depth];
    if (cutsLines) {
      nest.lineBegin = materialize(kernel.builder, place[cut] * kTransposedBlockLength);
      nest.lineLength =
          countFrom(kernel.builder, nest.lineBegin, line, kTransposedBlockLength, nest.width);
    }
    if (grid.back() == 1)
      return nest.write(cut, 0, size);
    Size begin = materialize(kernel.builder, place.back() * block);
    nest.write(cut, begin, countFrom(kernel.builder, begin, size, block, unit));
  });
  return nn::product(grid);
}

void writeRow(Kernel &kernel, ArrayRef<const FusedGroup *> groups, const Size &rows,
              const Size &row) {
  for (const FusedGroup *group : groups) {
    Shape domain = group->domain();
    unsigned axes = *countRowAxes(domain, rows);
    if (group != groups.back() && !kernel.isOutput(group->root->getResult(0))) {
      Size length = nn::product(ArrayRef(domain).drop_front(axes));
      kernel.addLocalRow(group->root->getResult(0), rows == 1 ? 0 : row * length, length);
    }
    LoopNest nest(kernel, *group, axes);
    llvm::copy(nn::delinearize(row, ArrayRef(domain).take_front(axes)), nest.indices.begin());
    nest.writeWhole();
  }
}

Size writeRows(Kernel &kernel, const KernelPlan &plan) {
  buildLoop(kernel.builder, kernel.begin(), kernel.end(),
            [&](const Size &row) { writeRow(kernel, plan.groups, plan.rows, row); });
  return plan.rows;
}

} // namespace stickle::cpu
