// CumSum along the innermost axis. A vector's lanes are summed among themselves, so that only one
// addition for each vector waits for the one before.
#include "runtime/numeric/Work.h"

#include <span>

namespace stickle::runtime {
namespace {

/// A row is summed in pieces of this length, which threads can share.
constexpr int64_t kPieceLength = 1 << 14;
/// A shorter row would not repay the setting up of vectors.
constexpr int64_t kMinVectorLength = 16;

template <typename V, int shift = 1> STICKLE_INLINE inline V sumAcrossLanes(V terms) {
  if constexpr (shift < kLanesOf<V>) {
    V earlier = shuffle<[](int lane) { return kLanesOf<V> + lane - shift; }>(V(0), terms);
    return sumAcrossLanes<V, 2 * shift>(terms + earlier);
  }
  return terms;
}

/// Numbers are added as `Total`s.
template <typename Number, typename Total> struct RunningSums {
  /// Sums the terms of one piece, and gives their total. With `writes`, each sum so far goes to its
  /// place, on top of `offset`.
  template <int vectorBytes>
  STICKLE_INLINE Total sumPiece(int64_t row, int64_t piece, Total offset, bool writes) const {
    // An exclusive sum is the inclusive one, a place later.
    const Number *from = numbers + row * length + (isExclusive && isReversed);
    Number *to = sums + row * length + (isExclusive && !isReversed);
    const int64_t terms = length - isExclusive, begin = piece * kPieceLength;
    const bool backwards = isReversed;
    if (isExclusive && piece == 0)
      to[backwards ? terms : -1] = 0;

    Total total = 0;
    forEachVector<vectorBytes / sizeof(Total)>(
        begin, std::min(begin + kPieceLength, terms), [&](auto width, int64_t step) STICKLE_INLINE {
          int64_t place = backwards ? terms - step - width : step;
          auto own = convert<Total>(load<width>(from + place));
          own = sumAcrossLanes(backwards ? reversed(own) : own);
          auto whole = convert<Number>(own + (offset + total));
          if (writes)
            store(backwards ? reversed(whole) : whole, to + place);
          total += own[width - 1];
        });
    return total;
  }

  STICKLE_INLINE void sumShortRow(int64_t row) const {
    const int64_t step = isReversed ? -1 : 1;
    int64_t place = row * length + (isReversed ? length - 1 : 0);
    Total total = 0;
    for (int64_t left = length; left > 0; --left, place += step) {
      Total before = std::exchange(total, total + numbers[place]);
      sums[place] = Number(isExclusive ? before : total);
    }
  }

  /// Both ways for long rows add the same numbers in the same order.
  void run(Work work) const {
    if (length < kMinVectorLength)
      return work.share({rows, 2 * rows * length},
                        [&](auto, int64_t row, char *) STICKLE_INLINE { sumShortRow(row); });
    int64_t pieces = divideUp(length, kPieceLength);
    if (pieces > 1 && rows < work.threads())
      return sharePieces(work, pieces);
    work.share({rows, rows * length}, [&](auto vectorBytes, int64_t row, char *) STICKLE_INLINE {
      Total offset = 0;
      for (int64_t piece = 0; piece < pieces; ++piece)
        offset += sumPiece<vectorBytes>(row, piece, offset, /*writes=*/true);
    });
  }

  void sharePieces(Work work, int64_t pieces) const {
    Total *offsets = work.allocate<Total>(rows * pieces);
    for (bool writes : {false, true}) {
      work.share({rows * pieces, rows * length},
                 [&](auto vectorBytes, int64_t item, char *) STICKLE_INLINE {
                   offsets[item] = sumPiece<vectorBytes>(item / pieces, item % pieces,
                                                         writes ? offsets[item] : 0, writes);
                 });
      for (int64_t row = 0; row < rows && !writes && !work.hasFailed(); ++row)
        for (Total offset = 0; Total &entry : std::span(offsets + row * pieces, pieces))
          offset += std::exchange(entry, offset);
    }
  }

  const Number *numbers;
  Number *sums;
  int64_t rows, length;
  bool isExclusive, isReversed;
};

} // namespace

int32_t stickleComputeRunningSums(Call *call, const char *, NumberType type, int64_t isExclusive,
                                  int64_t isReversed, int64_t rows, int64_t length,
                                  const void *numbers, void *sums) {
  auto sum = [&]<typename Number, typename Total>(Number, Total) {
    RunningSums<Number, Total> task{static_cast<const Number *>(numbers),
                                    static_cast<Number *>(sums),
                                    length ? rows : 0,
                                    length,
                                    isExclusive != 0,
                                    isReversed != 0};
    return Work::perform(call, [&](Work work) { task.run(work); });
  };
  if (type == NumberType::Float32)
    return sum(float(), double());
  // Unsigned numbers may wrap.
  return type == NumberType::Int32 ? sum(uint32_t(), uint32_t()) : sum(uint64_t(), uint64_t());
}

} // namespace stickle::runtime
