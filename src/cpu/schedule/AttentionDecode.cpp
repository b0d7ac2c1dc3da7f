// Attention for one query, as in a decoder's step. It takes as long as reading the keys and values
// does, so they are read once, where they lie, for all the heads that share them.
//
// A model may have fewer heads of keys than there are threads. So the keys are cut into *parts* of
// a fixed length, whatever the threads, and there are two launches:
//
//   for each head of keys, and each part    attend to that part alone, and keep a record of it
//   for each head of queries                add up its records, each by its share of the softmax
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

/// Enough for a part's record to be about a hundredth of what it sums up.
constexpr int64_t kPartKeys = 128;

class DecodeWriter : AttentionWriter {
public:
  using AttentionWriter::AttentionWriter;

  /// Writes and launches the first kernel, and gives the records.
  Value launchParts(const Size &isChosen) {
    Shape grid{batches, keyHeads, materialize(kernel.outside, partCount())};
    Size items = batches * keyHeads * partCount() * isChosen;
    records = nn::empty(kernel.outside, items * groupSize * recordLength(), number);
    kernel.addOutput(records);
    queries = kernel.allocateScratch(number, groupSize * rowStride);
    scores = kernel.allocateScratch(number, groupSize * scoreStride());
    forEachItem(kernel, grid, [&](ArrayRef<Size> place) {
      batch = place[0];
      keyHead = place[1];
      part = place[2];
      seen = visibleKeys().within(builder, {part * kPartKeys, (part + 1) * kPartKeys});
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPointToStart(
          scf::IfOp::create(builder, exprOf(builder, seen.length()) > 0).thenBlock());
      attendToPart();
    });
    // A number takes about half a cycle to arrive from memory, and a product an eighth.
    Size numbers = batches * keyHeads * keyCount * (depth + features) * isChosen;
    return kernel.launch("attention_parts", items, (numbers * (groupSize + 4)).floorDiv(8))
        ->getResult(0);
  }

  /// Writes the second kernel.
  Size addUp(const FusedGroup &group, Value written) {
    records = written;
    Shape grid{batches, keyHeads * groupSize};
    Value shares = kernel.allocateScratch(number, partCount());
    forEachItem(kernel, grid, [&](ArrayRef<Size> place) {
      batch = place[0];
      Span all = visibleKeys();
      Size first = materialize(builder, all.begin.floorDiv(kPartKeys));
      Size end = materialize(builder, first + (all.end.ceilDiv(kPartKeys) - first) *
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
      finish(group, {batch, place[1], 0}, total, [&](const VectorContext &along) {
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
  Size partCount() const { return keyCount.ceilDiv(kPartKeys); }
  int64_t scoreStride() const { return kPartKeys + lanes; }
  /// A record is the part's mixture of values, and then its Softmax.
  Size recordLength() const { return features + 2; }
  Value recordOf(const Size &head) {
    Size record = (batch * keyHeads * groupSize + head) * partCount() + part;
    return pointerTo(builder, kernel.addressOf(records, record * recordLength()));
  }
  Softmax softmaxIn(Value record) {
    return {loadNumber(record, features), loadNumber(record, features + 1)};
  }

  /// Testing a limit would take as long as attending to the hidden keys does.
  Span visibleKeys() { return op.getLimits() ? Span{0, keyCount} : spanOf(batch, 0); }

  void attendToPart() {
    buildLoop(builder, 0, groupSize, [&](const Size &member) {
      copyRow(op.getQueries(), batch, keyHead * groupSize + member, 0,
              at(queries, member * rowStride));
    });
    Size count = materialize(builder, seen.length());
    Size whole = materialize(builder, count - count.mod(lanes));
    buildLoop(builder, 0, whole, lanes, [&](Value first) { multiply(Size::symbol(first), lanes); });
    buildLoop(builder, whole, count, [&](const Size &key) { multiply(key, 1); });

    buildLoop(builder, 0, groupSize, [&](const Size &member) {
      Size head = keyHead * groupSize + member;
      Value row = at(scores, member * scoreStride()), record = recordOf(head);
      Expr greatest = score(row, {batch, head, 0}, seen),
           total = exponentiate(row, count, greatest);
      normalize(row, count, total);
      store(builder, greatest, at(record, features));
      store(builder, total, at(record, features + 1));
    });

    int64_t together = kernel.tuning().tileRows;
    while (groupSize.mod(together) != 0)
      --together;
    buildLoop(builder, 0, groupSize, together,
              [&](Value first) { mix(Size::symbol(first), together, count); });
  }

  /// Multiplies the group's queries by one key of the part, or by as many as a vector has lanes.
  void multiply(const Size &first, int64_t count) {
    buildLoop(builder, first, first + count,
              [&](const Size &key) { prefetch(op.getValues(), seen.begin + key); });
    buildLoop(builder, 0, groupSize, [&](const Size &member) {
      auto step = [&](const VectorContext &along, ValueRange sums) {
        Expr query = loadVector(queries, member * rowStride + along.index());
        Values next;
        for (auto [key, sum] : llvm::enumerate(sums)) {
          Shape indices{batch, keyHead, seen.begin + first + key, along.index()};
          next.push_back(multiplyAdd(builder, query, read(op.getKeys(), indices, along), sum));
        }
        return next;
      };
      Values sums =
          buildVectorLoop(builder, 0, depth, lanes, Values(count, zeroOf(builder, vector)), step);
      Value products = count == 1 ? reduceLanes({builder, sums[0]}, std::plus()) : sumEach(sums);
      store(builder, products, at(scores, member * scoreStride() + first));
    });
  }

  /// Lane `i` of the result is the sum of the lanes of vector `i`. Each round folds two vectors in
  /// half, into one.
  Value sumEach(Values vectors) {
    for (int64_t half = lanes / 2; half > 0; half /= 2) {
      for (int64_t which : llvm::seq(half)) {
        auto pick = [&](int64_t shift) {
          auto source = [&](int64_t i) { return (i & half ? lanes + i - half : i) + shift; };
          return Expr(builder,
                      vector::ShuffleOp::create(builder, vectors[which], vectors[which + half],
                                                llvm::map_to_vector(llvm::seq(lanes), source)));
        };
        Expr low = pick(0);
        vectors[which] = low + pick(half);
      }
    }
    return vectors[0];
  }

  /// Mixes the part's values for several heads of the group at once.
  void mix(const Size &first, int64_t together, const Size &count) {
    const Tuning &tuning = kernel.tuning();
    int64_t width = chooseWidth(features, lanes,
                                std::max(tuning.tileVectors, tuning.busyAccumulators / together));
    buildVectorMap(builder, 0, features, width, [&](const VectorContext &along) {
      auto step = [&](Value counter, ValueRange sums) {
        Size key = Size::symbol(counter);
        prefetch(op.getKeys(), Size::min(seen.end + key, keyCount - 1));
        Expr value = read(op.getValues(), {batch, keyHead, seen.begin + key, along.index()}, along);
        Values next;
        for (auto [member, sum] : llvm::enumerate(sums)) {
          Expr weight = loadNumber(scores, (first + member) * scoreStride() + key);
          next.push_back(multiplyAdd(builder, spread(weight, value.type()), value, sum));
        }
        return next;
      };
      Values zeros(together, along.broadcast(builder, constant(0)));
      Values sums = buildLoop(builder, 0, count, 1, zeros, step);
      for (auto [member, sum] : llvm::enumerate(sums))
        along.store(builder, sum,
                    {recordOf(keyHead * groupSize + first + member), number, along.index()});
    });
  }

  /// Asks for the memory behind a key or a value. Each is asked for while the other is in use, so
  /// that the stream never pauses.
  void prefetch(Value heads, const Size &key) {
    constexpr uint32_t kForReading = 0, kIntoSecondLevel = 2, kData = 1;
    int64_t perLine =
        kernel.tuning().cacheLineBytes / nn::storageBytes(getElementTypeOrSelf(heads));
    buildLoop(builder, 0, nn::sizeOf(heads, 3), perLine, [&](Value column) {
      Trace trace;
      ElementEmitter(kernel, &trace).at(heads, {batch, keyHead, key, Size::symbol(column)});
      for (const Trace::Load &source : trace.loads)
        if (source.position.dependsOn(column))
          LLVM::Prefetch::create(
              builder, pointerTo(builder, kernel.addressOf(source.tensor, source.position)),
              kForReading, kIntoSecondLevel, kData);
    });
  }

  /// A tensor, and scratch with a row for each head of a group.
  Value records, queries, scores;
  /// The current item, and its keys.
  Size batch, keyHead, part;
  Span seen;
};

} // namespace

Size writeDecode(Kernel &kernel, nn::AttentionOp op, const FusedGroup &group,
                 const Size &isChosen) {
  Kernel first(kernel.library, kernel.inlined, group.root, op.getLoc());
  Value records = DecodeWriter(first, op).launchParts(isChosen);
  return DecodeWriter(kernel, op).addUp(group, records) * isChosen;
}

} // namespace stickle::cpu
