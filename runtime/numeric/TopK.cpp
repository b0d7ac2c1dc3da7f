// TopK. A long row is a work item of its own, and short rows share one, a lane each.
#include "runtime/numeric/Ranking.h"

namespace stickle::runtime {
namespace {

/// Keeping a sorted list in each lane takes a step for each pair of a number and a place. The other
/// way costs mostly for each place.
constexpr int64_t kShortLengthPerPlace = 64, kMaxShortSteps = 4096, kMinShortRows = 4;
/// Whole vectors on every target.
constexpr int64_t kShortRowsPerItem = 16;

template <typename Number> struct TopK {
  using Key = KeyOf<Number>;

  void run(Work work) const {
    if (rows >= kMinShortRows && length < kShortLengthPerPlace * wanted &&
        length <= kMaxShortSteps / wanted)
      runShort(work);
    else
      runLong(work);
  }

  void runLong(Work work) const {
    Selection selection(length, wanted);
    work.share(
        {rows, rows * (length / 4 + 64 * wanted), Ranking<Key>::bytesFor(selection.capacity())},
        [&](auto vectorBytes, int64_t row, char *scratch) STICKLE_INLINE {
          Ranking<Key> ranking(scratch, selection.capacity());
          selection.run<vectorBytes>(Keys(numbers + row * length, takesGreatest), ranking);
          std::copy_n(ranking.positions, wanted, positions + row * wanted);
        });
  }

  void runShort(Work work) const {
    work.share({divideUp(rows, kShortRowsPerItem), rows * length * (1 + wanted / 4),
                2 * wanted * kMaxVectorBytes},
               [&](auto vectorBytes, int64_t item, char *scratch) STICKLE_INLINE {
                 constexpr int lanes = vectorBytes / sizeof(Key);
                 int64_t end = std::min(rows, (item + 1) * kShortRowsPerItem);
                 for (int64_t row = item * kShortRowsPerItem; row < end; row += lanes)
                   insertAll<lanes>(row, std::min<int64_t>(end - row, lanes), scratch);
               });
  }

  /// Inserts each number of `count` rows into its row's sorted list.
  template <int lanes>
  STICKLE_INLINE void insertAll(int64_t firstRow, int64_t count, char *scratch) const {
    using Lanes = Vector<Key, lanes>;
    Lanes *best = reinterpret_cast<Lanes *>(scratch), *columns = best + wanted;
    const Number *starts[lanes];
    for (int lane = 0; lane < lanes; ++lane)
      starts[lane] = numbers + (firstRow + std::min<int64_t>(lane, count - 1)) * length;

    for (int64_t column = 0; column < length; ++column) {
      Vector<Number, lanes> gathered;
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane)
        gathered[lane] = starts[lane][column];
      Lanes key = Keys(reinterpret_cast<Number *>(&gathered), takesGreatest).at(Width<lanes>(), 0);
      // From the place that the newcomer wins on, each entry displaces the next.
      Lanes moved = key, movedColumn = Key(column);
      int64_t filled = std::min(column, wanted);
      for (int64_t place = 0; place < filled; ++place) {
        Lanes old = best[place], oldColumn = columns[place];
        auto wins = key < old;
        best[place] = wins ? moved : old;
        columns[place] = wins ? movedColumn : oldColumn;
        moved = wins ? old : moved;
        movedColumn = wins ? oldColumn : movedColumn;
      }
      if (filled < wanted) {
        best[filled] = moved;
        columns[filled] = movedColumn;
      }
    }

    const Key *found = reinterpret_cast<const Key *>(columns);
    for (int64_t place = 0; place < wanted; ++place)
      for (int64_t lane = 0; lane < count; ++lane)
        positions[(firstRow + lane) * wanted + place] = found[place * lanes + lane];
  }

  const Number *numbers;
  int64_t *positions;
  int64_t rows, length, wanted;
  bool takesGreatest;
};

} // namespace

int32_t stickleComputeTopK(Call *call, const char *, NumberType type, int64_t takesGreatest,
                           int64_t rows, int64_t length, int64_t wanted, const void *numbers,
                           int64_t *positions) {
  if (rows == 0 || wanted == 0)
    return STICKLE_OK;
  return withType(type, [&]<typename Number>(Number) {
    TopK<Number> task{
        static_cast<const Number *>(numbers), positions, rows, length, wanted, takesGreatest != 0};
    return Work::perform(call, [&](Work work) { task.run(work); });
  });
}

} // namespace stickle::runtime
