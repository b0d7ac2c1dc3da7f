// Attention for a few queries, as in a decoder's step. It takes as long as reading the keys and
// values does, so they are read once, where they lie, for all the heads that share them.
//
// A model may have fewer heads of keys than there are threads. So the keys are cut into equal
// *parts*, whatever the threads, and there are two launches:
//
//   for each head of keys, part and query    attend to that part alone, and keep a record of it
//   for each head of queries, and query      add up its records, each by its share of the softmax
#include "cpu/schedule/AttentionWriter.h"

#include "cpu/codegen/Blocking.h"
#include "cpu/codegen/Memory.h"
#include "cpu/schedule/ContractionSchedule.h"
#include "ir/Storage.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace stickle::cpu {
namespace {

/// A part is fetched while the one before it is in use, so a call waits only for its first. Shorter
/// parts would spend that gain on their records.
constexpr int64_t kPartKeys = 64;

class DecodeWriter : AttentionWriter {
public:
  DecodeWriter(Kernel &kernel, nn::AttentionOp op)
      : AttentionWriter(kernel, op),
        parts(Blocking::cut(kernel.outside, keyCount, kPartKeys, lanes)) {}

  /// Writes and launches the first kernel, and gives the records.
  Value launchParts(const Size &isChosen) {
    Shape grid{batches, keyHeads, parts.count, queryCount};
    Size items = nn::product(grid) * isChosen;
    records = nn::empty(kernel.outside, items * groupSize * recordLength(), number);
    kernel.addOutput(records);
    queries = kernel.allocateScratch(number, groupSize * rowStride);
    scores = kernel.allocateScratch(number, groupSize * scoreStride());
    forEachItem(kernel, grid, [&](ArrayRef<Size> place) {
      batch = place[0];
      keyHead = place[1];
      part = place[2];
      position = place[3];
      visible = visibleKeys();
      seen = visible.within(builder, {part * parts.length, (part + 1) * parts.length});
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPointToStart(
          scf::IfOp::create(builder, exprOf(builder, seen.length()) > 0).thenBlock());
      attendToPart();
    });
    // A number takes about half a cycle to arrive from memory, and a product an eighth.
    Size numbers = batches * keyHeads * keyCount * (depth + features) * isChosen;
    Size cycles = (numbers * (groupSize * queryCount + 4)).floorDiv(8);
    return kernel.launch("attention_parts", items, cycles)->getResult(0);
  }

  /// Writes the second kernel.
  Size addUp(const FusedGroup &group, Value written) {
    records = written;
    Shape grid{batches, keyHeads * groupSize, queryCount};
    Value shares = kernel.allocateScratch(number, parts.count);
    forEachItem(kernel, grid, [&](ArrayRef<Size> place) {
      batch = place[0];
      position = place[2];
      Span all = visibleKeys();
      Size first = materialize(builder, all.begin.floorDiv(parts.length));
      Size end = materialize(builder, first + (all.end.ceilDiv(parts.length) - first) *
                                                  Size::min(all.length(), 1));
      auto fold = [&](const Expr &start, function_ref<Expr(const Expr &, Value record)> step) {
        Values last =
            buildLoop(builder, first, end, 1, Value(start), [&](Value counter, ValueRange soFar) {
              part = Size::symbol(counter);
              return Values{step({builder, soFar[0]}, recordOf(place[1]))};
            });
        return Expr(builder, last[0]);
      };
      Softmax sink = startSoftmax(place[1]);
      Expr greatest = fold(sink.greatest, [&](const Expr &soFar, Value record) {
        return atLeast(soFar, softmaxIn(record).greatest);
      });
      Expr total = fold(rescale(sink, greatest), [&](const Expr &soFar, Value record) {
        Expr own = rescale(softmaxIn(record), greatest);
        store(builder, own, at(shares, part));
        return soFar + own;
      });
      finish(group, {batch, place[1], position}, total, [&](const VectorContext &along) {
        Expr zeros(builder, along.broadcast(builder, constant(0)));
        return fold(zeros, [&](const Expr &soFar, Value record) {
          Expr weight = spread(share(loadNumber(shares, part), total), zeros.type());
          Value mixed = along.load(builder, {record, number, along.index()});
          return Expr(builder, multiplyAdd(builder, weight, mixed, soFar));
        });
      });
    });
    return nn::product(grid);
  }

private:
  int64_t scoreStride() const { return kPartKeys + lanes; }
  /// A record is the part's mixture of values, and then its Softmax.
  Size recordLength() const { return features + 2; }
  Value recordOf(const Size &head) {
    Size record =
        ((batch * keyHeads * groupSize + head) * queryCount + position) * parts.count + part;
    return pointerTo(builder, kernel.addressOf(records, record * recordLength()));
  }
  Softmax softmaxIn(Value record) {
    return {loadNumber(record, features), loadNumber(record, features + 1)};
  }

  /// Testing a limit would take as long as attending to the hidden keys does.
  Span visibleKeys() { return op.getLimits() ? Span{0, keyCount} : spanOf(batch, position); }

  void attendToPart() {
    constexpr int64_t kHeadsTogether = 4;
    buildLoop(builder, 0, groupSize, [&](const Size &member) {
      copyRow(op.getQueries(), batch, keyHead * groupSize + member, position,
              at(queries, member * rowStride));
    });
    Size count = materialize(builder, seen.length());
    int64_t together = headsTogether(kHeadsTogether);
    int64_t keys = std::min<int64_t>(llvm::bit_floor<uint64_t>(accumulators() / together), lanes);
    Size whole = materialize(builder, count - count.mod(keys));
    buildLoop(builder, 0, whole, keys,
              [&](Value first) { multiply(Size::symbol(first), keys, together); });
    buildLoop(builder, whole, count, [&](const Size &key) { multiply(key, 1, together); });

    buildLoop(builder, 0, groupSize, [&](const Size &member) {
      Size head = keyHead * groupSize + member;
      Value row = at(scores, member * scoreStride()), record = recordOf(head);
      Expr greatest = score(row, {batch, head, position}, seen),
           total = exponentiate(row, count, greatest);
      normalize(row, count, total);
      store(builder, greatest, at(record, features));
      store(builder, total, at(record, features + 1));
    });

    mix(count);
  }

  /// The most heads of a group that can share each load, if they are to be `limit` at most.
  int64_t headsTogether(int64_t limit) const {
    while (groupSize.mod(limit) != 0)
      --limit;
    return limit;
  }
  /// The registers that a tile may fill with sums.
  int64_t accumulators() const { return kernel.tuning().tileRows * kernel.tuning().tileVectors; }

  /// Multiplies the group's queries by `count` keys of the part.
  void multiply(const Size &first, int64_t count, int64_t together) {
    prefetchNextPart(first.floorDiv(4), (first + count).floorDiv(4));
    buildLoop(builder, 0, groupSize, together, [&](Value counter) {
      Size firstMember = Size::symbol(counter);
      auto step = [&](const VectorContext &along, ValueRange sums) {
        Values next = sums;
        for (int64_t key : llvm::seq(count)) {
          Expr numbers =
              read(op.getKeys(), {batch, keyHead, seen.begin + first + key, along.index()}, along);
          for (int64_t member : llvm::seq(together)) {
            Expr query = loadVector(queries, (firstMember + member) * rowStride + along.index());
            Value &sum = next[member * count + key];
            sum = multiplyAdd(builder, query, numbers, sum);
          }
        }
        return next;
      };
      Values zeros(together * count, zeroOf(builder, vector));
      Values sums = buildVectorLoop(builder, 0, depth, lanes, zeros, step);
      for (int64_t member : llvm::seq(together))
        store(builder, sumEach(Values(ArrayRef(sums).slice(member * count, count))),
              at(scores, (firstMember + member) * scoreStride() + first));
    });
  }

  /// Lane `i` of the result is the sum of the lanes of vector `i`. Each round adds neighbouring
  /// lanes within runs of four, which most CPUs shuffle fastest, and makes one vector of two.
  Value sumEach(Values vectors) {
    constexpr int64_t kRun = 4;
    int64_t count = vectors.size(), run = std::min(kRun, lanes);
    auto addHalves = [&](Value first, Value second, int64_t width, int64_t distance,
                         function_ref<int64_t(int64_t)> source) -> Value {
      auto pick = [&](int64_t shift) {
        auto sources =
            llvm::map_to_vector(llvm::seq(width), [&](int64_t i) { return source(i) + shift; });
        return Expr(builder, vector::ShuffleOp::create(builder, first, second, sources));
      };
      Expr low = pick(0);
      return low + pick(distance);
    };
    auto round = [&](int64_t distance, function_ref<int64_t(int64_t)> source) {
      Values next;
      for (size_t i = 0; i < vectors.size(); i += 2)
        next.push_back(addHalves(vectors[i], vectors[std::min(i + 1, vectors.size() - 1)], lanes,
                                 distance, source));
      vectors = next;
    };
    for (int64_t done = 1; done < run; done *= 2)
      round(1, [&](int64_t i) {
        return i / run * run + 2 * i % run + (2 * (i % run) >= run ? lanes : 0);
      });
    for (int64_t done = run; done < lanes; done *= 2)
      round(run, [&](int64_t i) { return i / run * 2 * run + i % run; });
    return vector::ShuffleOp::create(builder, vectors[0], vectors[0],
                                     llvm::to_vector(llvm::seq(count)));
  }

  /// Mixes the part's values in several passes, each for some heads and some features.
  void mix(const Size &count) {
    constexpr int64_t kRunKeys = 8;
    int64_t together = headsTogether(kernel.tuning().tileRows);
    int64_t width = chooseWidth(features, lanes, accumulators() / together);
    Size slices = features.ceilDiv(width), runs = materialize(builder, count.ceilDiv(kRunKeys));
    Size passes = slices * groupSize.floorDiv(together);
    auto pairsBefore = [&](const Size &step) {
      return materialize(builder, count.floorDiv(4) + (step * (kRunKeys / 4)).floorDiv(passes));
    };

    buildLoop(builder, 0, groupSize, together, [&](Value counter) {
      Size first = Size::symbol(counter);
      buildVectorMap(builder, 0, features, width, [&](const VectorContext &slice) {
        // Values that are loaded one register at a time leave the others to the sums.
        int64_t vectors = features.mod(width) == 0 ? std::max<int64_t>(width / lanes, 1) : 1;
        VectorContext along =
            vectors == 1 ? slice : VectorContext(slice.index().build(builder), lanes, {});
        Value zero = along.broadcast(builder, constant(0));
        auto step = [&](Value index, ValueRange sums) {
          Size key = Size::symbol(index);
          Values weights, next;
          for (int64_t member : llvm::seq(together))
            weights.push_back(
                spread(loadNumber(scores, (first + member) * scoreStride() + key), zero.getType()));
          for (int64_t column : llvm::seq(vectors)) {
            Expr value =
                read(op.getValues(),
                     {batch, keyHead, seen.begin + key, along.index() + column * lanes}, along);
            for (Value weight : weights)
              next.push_back(multiplyAdd(builder, weight, value, sums[next.size()]));
          }
          return next;
        };
        Size pass = first.floorDiv(together) * slices + slice.index().ceilDiv(width);
        Values zeros(together * vectors, zero);
        Values sums = buildLoop(builder, 0, runs, 1, zeros, [&](Value index, ValueRange soFar) {
          Size run = Size::symbol(index), firstPair = pairsBefore(pass * runs + run);
          prefetchNextPart(firstPair, pairsBefore(pass * runs + run + 1));
          return buildLoop(builder, run * kRunKeys, Size::min((run + 1) * kRunKeys, count), 1,
                           soFar, step);
        });
        for (int64_t which : llvm::seq(together * vectors))
          along.store(builder, sums[which],
                      {recordOf(keyHead * groupSize + first + which % together), number,
                       along.index() + which / together * lanes});
      });
    });
  }

  /// Asks for some pairs of the keys and values that lie one part ahead, in this head or the next.
  /// The products and the mixing each ask for half of the pairs, so that memory never idles. A pair
  /// has a key from each half of the part, since a core reads four streams faster than two.
  void prefetchNextPart(const Size &firstPair, const Size &endPair) {
    Size half = materialize(builder, seen.length().ceilDiv(2));
    int64_t perLine = kernel.tuning().cacheLineBytes /
                      nn::storageBytes(getElementTypeOrSelf(op.getKeys().getType()));
    buildLoop(builder, firstPair, endPair, [&](const Size &pair) {
      SmallVector<std::pair<Size, Size>> rows;
      for (const Size &offset : {pair, pair + half}) {
        Size ahead = materialize(builder, seen.begin + parts.length + offset);
        Size isPast = materialize(builder, Size::min(Size::max(ahead + 1 - visible.end, 0), 1));
        Size head = materialize(builder, Size::min(keyHead + isPast, keyHeads - 1));
        Size key = materialize(builder, Size::min(ahead - isPast * visible.length(), keyCount - 1));
        rows.emplace_back(head, key);
      }
      auto prefetchRows = [&](ValueRange tensors, const Size &length) {
        buildLoop(builder, 0, length, perLine, [&](Value column) {
          for (auto &[head, key] : rows)
            for (Value heads : tensors)
              prefetch(heads, head, key, column);
        });
      };
      if (depth == features)
        return prefetchRows({op.getKeys(), op.getValues()}, depth);
      prefetchRows(op.getKeys(), depth);
      prefetchRows(op.getValues(), features);
    });
  }

  /// Asks for whatever memory an element of the keys or values is computed from.
  void prefetch(Value heads, const Size &head, const Size &key, Value column) {
    constexpr uint32_t kForReading = 0, kIntoSecondLevel = 2, kData = 1;
    Trace trace;
    ElementEmitter(kernel, &trace).at(heads, {batch, head, key, Size::symbol(column)});
    for (const Trace::Load &source : trace.loads)
      if (source.position.dependsOn(column))
        LLVM::Prefetch::create(builder,
                               pointerTo(builder, kernel.addressOf(source.tensor, source.position)),
                               kForReading, kIntoSecondLevel, kData);
  }

  const Blocking parts;
  /// A tensor, and scratch with a row for each head of a group.
  Value records, queries, scores;
  /// The current item, the keys that its query sees, and those of them that are in its part.
  Size batch, keyHead, part, position;
  Span visible, seen;
};

} // namespace

Size writeDecode(Kernel &kernel, nn::AttentionOp op, const FusedGroup &group,
                 const Size &isChosen) {
  Kernel first(kernel.library, kernel.inlined, group.root, op.getLoc());
  Value records = DecodeWriter(first, op).launchParts(isChosen);
  return DecodeWriter(kernel, op).addUp(group, records) * isChosen;
}

} // namespace stickle::cpu
