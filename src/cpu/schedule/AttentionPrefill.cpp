// Attention for many queries. A work item is a block of *rows*: some queries, in each of the heads
// that share their keys.
//
//   pack the head's keys and values into panels, unless the thread's last item did
//   for each stretch of the keys that any of the rows may see
//     multiply the rows by those keys
//     turn each row's products into weights, as shares of its total so far
//     multiply the weights by the values, and add that to what the earlier stretches still count
//
// So the scores stay in the cache however long the sequence is, and hidden keys cost nothing.
#include "cpu/schedule/AttentionWriter.h"

#include "cpu/codegen/Blocking.h"
#include "cpu/codegen/Memory.h"
#include "cpu/microkernel/TileLoops.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace stickle::cpu {
namespace {

/// A block's scores then about fill the L1 cache. The stretch is a multiple of every tile's width.
constexpr int64_t kBlockRows = 48, kStretchKeys = 256;

Tile chooseTile(const Target &target, Type number, const Size &columns) {
  auto isPlain = [](const MicroKernel *kernel) {
    return kernel->left == kernel->accumulator && kernel->right == kernel->accumulator;
  };
  return Tile::choose(**llvm::find_if(microKernelsFor(target, number), isPlain), target, columns,
                      number.getContext());
}

class PrefillWriter : AttentionWriter {
public:
  PrefillWriter(Kernel &kernel, nn::AttentionOp op, const Size &isChosen)
      : AttentionWriter(kernel, op), keyTile(chooseTile(kernel.library.target, number, keyCount)),
        valueTile(chooseTile(kernel.library.target, number, features)),
        rows(Blocking::cut(kernel.outside, queryCount * groupSize, kBlockRows, keyTile.rows)),
        capacity(materialize(kernel.outside, keyCount * isChosen)),
        sumStride(features.roundUp(valueTile.width())),
        // Rows may be overrun by a vector at either end.
        scoreStride(Size::min(keyCount.roundUp(keyTile.width()), kStretchKeys) + 2 * lanes),
        keyPanels(kernel, number,
                  capacity.roundUp(keyTile.width()) * depth + lanes * keyTile.width()),
        valuePanels(allocate(capacity * sumStride)), keyRows(allocate(lanes * rowStride)),
        queries(allocate(rows.length * rowStride)),
        scores(at(allocate(rows.length * scoreStride + lanes), lanes)),
        sums(allocate(rows.length * sumStride)), addends(allocate(rows.length * sumStride)),
        states(allocate(rows.length * kFields)), largestKey(allocate(1)),
        spans(kernel.allocateScratch(builder.getIndexType(), (rows.length + 1) * 2)) {}

  Size write(const FusedGroup &group) {
    Shape grid{batches, keyHeads, rows.count};
    forEachItem(kernel, grid, [&](ArrayRef<Size> place) {
      batch = place[0];
      keyHead = place[1];
      firstRow = place[2] * rows.length;
      rowCount = materialize(builder, rows.lengthOf(place[2]));
      keyPanels.provide(builder, batch * keyHeads + keyHead, [&] { pack(); });
      attend();
      forEachRow([&](const Size &row, const Query &query) {
        finish(group, query, state(row, kTotal), [&](const VectorContext &along) {
          return Expr(builder,
                      along.load(builder, {sums, number, row * sumStride + along.index()}));
        });
      });
    });
    return nn::product(grid);
  }

private:
  /// What is kept of each row: its Softmax, the greatest score if this stretch is included, and the
  /// share of the total that the earlier stretches have.
  enum Field : uint8_t { kGreatest, kTotal, kNextGreatest, kEarlierShare, kFields };

  Value allocate(const Size &count) { return kernel.allocateScratch(number, count); }
  Expr state(const Size &row, Field field) { return loadNumber(states, row * +kFields + +field); }
  void setState(const Size &row, Field field, const Expr &value) {
    store(builder, value, at(states, row * +kFields + +field));
  }

  /// Each row has a slot for its span. The one after those is for the keys that are packed.
  Value boundAt(const Size &slot, int64_t which) {
    return advance(builder, spans, builder.getIndexType(), slot * 2 + which);
  }
  Span spanAt(const Size &slot) {
    auto bound = [&](int64_t which) {
      return Size::symbol(load(builder, boundAt(slot, which), builder.getIndexType()));
    };
    return {bound(0), bound(1)};
  }
  void setSpan(const Size &slot, const Span &span) {
    for (auto [which, bound] : llvm::enumerate(std::array{span.begin, span.end})) {
      Value value = bound.build(builder);
      store(builder, value, boundAt(slot, which));
    }
  }

  void forEachRow(function_ref<void(const Size &row, const Query &)> body) {
    buildLoop(builder, 0, rowCount, [&](const Size &row) {
      Size position = materialize(builder, (firstRow + row).floorDiv(groupSize));
      Size member = materialize(builder, firstRow + row - position * groupSize);
      body(row, {batch, keyHead * groupSize + (groupSize == 1 ? 0 : member), position});
    });
  }

  /// The least span that holds the keys of `count` others.
  Span cover(const Size &count, function_ref<Span(const Size &)> each) {
    Values none{keyCount.build(builder), Size().build(builder)};
    Values all = buildLoop(builder, 0, count, 1, none, [&](Value which, ValueRange soFar) {
      Span own = each(Size::symbol(which));
      Expr begin = exprOf(builder, own.begin), end = exprOf(builder, own.end);
      Expr first(builder, soFar[0]), last(builder, soFar[1]), isEmpty = begin == end;
      return Values{select(isEmpty, first, atMost(first, begin)),
                    select(isEmpty, last, atLeast(last, end))};
    });
    return Span{Size::symbol(all[0]), Size::symbol(all[1])}.within(builder, {0, keyCount});
  }

  /// The greatest magnitude in whole vectors of scratch. A NaN counts as infinite.
  Expr largestIn(Value scratch, const Size &count) {
    Values largest = buildLoop(
        builder, 0, count, lanes, zeroOf(builder, vector), [&](Value first, ValueRange soFar) {
          Expr size = abs(loadVector(scratch, Size::symbol(first)));
          return Values{atLeast(Expr(builder, soFar[0]), select(size < HUGE_VAL, size, HUGE_VAL))};
        });
    return reduceLanes({builder, largest[0]}, nn::atLeast);
  }

  void pack() {
    Span seen{0, keyCount};
    if (!op.getLimits())
      seen = cover(queryCount, [&](const Size &position) { return spanOf(batch, position); });
    setSpan(rows.length, seen);
    packKeys(seen);
    packValues(seen);
    if (op.getLimits())
      measureKeys();
  }

  /// Leaves zero where no query has keys to skip, which makes its limit irrelevant.
  void measureKeys() {
    Size tableRows = Size::min(nn::sizeOf(op.getLimits(), 1), queryCount);
    Values shortest = buildLoop(
        builder, 0, tableRows, 1, keyCount.build(builder), [&](Value position, ValueRange soFar) {
          Size length = spanOf(batch, Size::symbol(position)).length();
          return Values{atMost(Expr(builder, soFar[0]), exprOf(builder, length))};
        });
    store(builder, constant(0), largestKey);
    Expr skipsKeys = exprOf(builder, keyCount - Size::symbol(shortest[0])) > 0;
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(scf::IfOp::create(builder, skipsKeys).thenBlock());
    // Even with a weight of zero, a value that is not finite makes the result NaN.
    Expr key = largestIn(keyPanels.pointer, keyCount.roundUp(keyTile.width()) * depth);
    store(builder, select(largestIn(valuePanels, keyCount * sumStride) < HUGE_VAL, key, HUGE_VAL),
          largestKey);
  }

  /// Copies of the last key fill the last panel.
  void packKeys(const Span &seen) {
    int64_t width = keyTile.width();
    buildLoop(builder, 0, seen.length().roundUp(width), lanes, [&](Value counter) {
      Size first = Size::symbol(counter);
      buildLoop(builder, 0, lanes, [&](const Size &row) {
        Size key = materialize(builder, Size::min(seen.begin + first + row, seen.end - 1));
        copyRow(op.getKeys(), batch, keyHead, key, at(keyRows, row * rowStride));
      });
      Value columns =
          at(keyPanels.pointer, first.floorDiv(width) * width * depth + first.mod(width));
      VectorContext across(Size().build(builder), lanes, {});
      // The last square may overrun the panel, into space that is written afterwards or spare.
      buildLoop(builder, 0, depth, lanes, [&](Value start) {
        Size step = Size::symbol(start);
        Values lines = across.loadTransposed(
            builder, {keyRows, number, across.index() * rowStride + step}, lanes);
        for (auto [offset, line] : llvm::enumerate(lines))
          store(builder, line, at(columns, (step + offset) * width));
      });
    });
  }

  void packValues(const Span &seen) {
    int64_t width = valueTile.width();
    buildLoop(builder, 0, seen.length(), [&](const Size &key) {
      buildVectorLoop(builder, 0, features, width, {}, [&](const VectorContext &along, ValueRange) {
        Expr line = read(op.getValues(), {batch, keyHead, seen.begin + key, along.index()}, along);
        store(builder, line, at(valuePanels, along.index() * capacity + key * width));
        return Values();
      });
    });
  }

  /// Gives every row all keys, unless the products are sure to stay within the limits.
  void testLimits() {
    Expr bound = largestIn(queries, rowCount * rowStride) * loadNumber(largestKey, 0);
    bound = bound * exprOf(builder, depth).to(number);
    forEachRow([&](const Size &row, const Query &query) {
      Expr isWithin = bound <= readRepeated(op.getLimits(), {batch, query.position}).to(number);
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPointToStart(scf::IfOp::create(builder, ~isWithin).thenBlock());
      setSpan(row, {0, keyCount});
    });
  }

  void attend() {
    forEachRow([&](const Size &row, const Query &query) {
      copyRow(op.getQueries(), batch, query.head, query.position, at(queries, row * rowStride));
      setSpan(row, spanOf(batch, query.position));
      Softmax start = startSoftmax(query.head);
      setState(row, kGreatest, start.greatest);
      setState(row, kTotal, start.total);
    });
    if (op.getLimits())
      testLimits();
    Span packed = spanAt(rows.length);
    Span seen =
        cover(rowCount, [&](const Size &row) { return spanAt(row); }).within(builder, packed);
    Size first =
        materialize(builder, seen.begin - (seen.begin - packed.begin).mod(keyTile.width()));

    // Even without keys there is one stretch, which writes the zeros.
    buildLoop(builder, first, Size::max(seen.end, first + 1), kStretchKeys, [&](Value counter) {
      Size begin = Size::symbol(counter), place = materialize(builder, begin - packed.begin);
      Span stretch{begin, materialize(builder, Size::min(begin + kStretchKeys, seen.end))};
      multiplyBlock(kernel, keyTile,
                    {.left = queries,
                     .leftStride = rowStride,
                     .panels = at(keyPanels.pointer, place * depth),
                     .result = scores,
                     .resultStride = scoreStride,
                     .rows = rowCount,
                     .panelCount = stretch.length().ceilDiv(keyTile.width()),
                     .steps = depth,
                     .maxRows = rows.length});
      weigh(stretch);
      mix(place, stretch.length(), exprOf(builder, begin) > exprOf(builder, first));
    });
  }

  /// Each step has a loop of its own, so that the CPU overlaps the rows' long chains of arithmetic.
  void weigh(const Span &stretch) {
    auto forEachRun =
        [&](function_ref<void(const Size &, const Query &, const Span &, Value)> body) {
          forEachRow([&](const Size &row, const Query &query) {
            Span own =
                op.getBegins() || op.getEnds() ? spanAt(row).within(builder, stretch) : stretch;
            body(row, query, own, at(scores, row * scoreStride + own.begin - stretch.begin));
          });
        };
    forEachRun([&](const Size &row, const Query &query, const Span &own, Value run) {
      Expr greatest = score(run, query, own);
      setState(row, kNextGreatest, atLeast(state(row, kGreatest), greatest));
    });
    forEachRun([&](const Size &row, const Query &, const Span &own, Value run) {
      Expr greatest = state(row, kNextGreatest);
      Expr earlier = rescale({state(row, kGreatest), state(row, kTotal)}, greatest);
      Expr total = earlier + exponentiate(run, own.length(), greatest);
      setState(row, kGreatest, greatest);
      setState(row, kTotal, total);
      setState(row, kEarlierShare, share(earlier, total));
    });
    forEachRun([&](const Size &row, const Query &, const Span &own, Value run) {
      normalize(run, own.length(), state(row, kTotal));
      Value zeros = zeroOf(builder, vector);
      buildLoop(builder, 0, own.begin - stretch.begin, lanes, [&](Value done) {
        store(builder, zeros, at(run, 0 - lanes - Size::symbol(done)));
      });
      buildLoop(builder, own.length().roundUp(lanes), stretch.end - own.begin, lanes,
                [&](Value first) { store(builder, zeros, at(run, Size::symbol(first))); });
    });
  }

  /// Takes `count` of the packed values from `place` on.
  void mix(const Size &place, const Size &count, const Expr &continues) {
    int64_t width = valueTile.width();
    Value target = arith::SelectOp::create(builder, continues, addends, sums);
    buildLoop(builder, 0, features.ceilDiv(width), [&](const Size &panel) {
      multiplyBlock(kernel, valueTile,
                    {.left = scores,
                     .leftStride = scoreStride,
                     .panels = at(valuePanels, (panel * capacity + place) * width),
                     .result = at(target, panel * width),
                     .resultStride = sumStride,
                     .rows = rowCount,
                     .panelCount = 1,
                     .steps = count,
                     .maxRows = rows.length});
    });
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(scf::IfOp::create(builder, continues).thenBlock());
    buildLoop(builder, 0, rowCount, [&](const Size &row) {
      Expr kept = spread(state(row, kEarlierShare));
      buildLoop(builder, 0, features, lanes, [&](Value column) {
        Size offset = row * sumStride + Size::symbol(column);
        Expr earlier = loadVector(sums, offset) * kept;
        Expr sum = earlier + loadVector(addends, offset);
        store(builder, sum, at(sums, offset));
      });
    });
  }

  const Tile keyTile, valueTile;
  const Blocking rows;
  /// The keys that the panels have room for.
  const Size capacity;
  const Size sumStride, scoreStride;
  /// Scratch. The values are packed whenever the keys are.
  const CachedBlock keyPanels;
  const Value valuePanels, keyRows, queries, scores, sums, addends, states, largestKey, spans;
  /// The current item.
  Size batch, keyHead, firstRow, rowCount;
};

} // namespace

Size writePrefill(Kernel &kernel, nn::AttentionOp op, const FusedGroup &group,
                  const Size &isChosen) {
  return PrefillWriter(kernel, op, isChosen).write(group) * isChosen;
}

} // namespace stickle::cpu
