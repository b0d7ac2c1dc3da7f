// Vectors always run across transforms. Many short rows take one pass, with a row in each lane. A
// long or lone row is folded into a matrix, and takes two passes over that matrix's columns: Cooley
// and Tukey's split. Either way, what a work item transforms stays in the cache.
#include "runtime/numeric/FourierPasses.h"

#include "runtime/numeric/Butterflies.h"

namespace stickle::runtime {
namespace {

/// Rows that are shorter would not fill the lanes as a matrix, and longer ones outgrow the cache.
constexpr int64_t kMinFoldedLength = 128, kMaxWholeLength = 1024, kMinWholeRows = 8;

/// Transforms the lines of matrices. A line is a row or a column.
template <typename Real> struct Pass {
  /// Whole vectors on every target.
  static constexpr int64_t kLinesPerItem = kMaxVectorBytes / sizeof(Real);

  /// A work item's lines, with a vector for each position along them.
  template <int lanes> struct Block {
    using Parts = Vector<Real, lanes>;
    using Lanes = Complex<Parts>;

    STICKLE_INLINE void readRows(const Complex<Real> *from) {
      const Real *rows[lanes];
      for (int lane = 0; lane < lanes; ++lane)
        rows[lane] = &from[std::min<int64_t>(lane, count - 1) * length].real;
      auto *parts = reinterpret_cast<Parts *>(numbers);
      int64_t place = 0;
      for (; place + lanes <= 2 * length; place += lanes) {
        Parts square[lanes];
#pragma unroll
        for (int lane = 0; lane < lanes; ++lane)
          square[lane] = load<lanes>(rows[lane] + place);
        transpose(square);
#pragma unroll
        for (int step = 0; step < lanes; ++step)
          parts[place + step] = square[step];
      }
      for (; place < 2 * length; ++place)
        for (int lane = 0; lane < lanes; ++lane)
          parts[place][lane] = rows[lane][place];
    }

    STICKLE_INLINE void writeRows(Complex<Real> *to) const {
      Real *rows = &to->real;
      const auto *parts = reinterpret_cast<const Parts *>(numbers);
      int64_t place = 0;
      for (; place + lanes <= 2 * length; place += lanes) {
        Parts square[lanes];
#pragma unroll
        for (int step = 0; step < lanes; ++step)
          square[step] = parts[place + step];
        transpose(square);
#pragma unroll
        for (int lane = 0; lane < lanes; ++lane)
          if (lane < count)
            store(square[lane], rows + lane * 2 * length + place);
      }
      for (; place < 2 * length; ++place)
        for (int lane = 0; lane < count; ++lane)
          rows[lane * 2 * length + place] = parts[place][lane];
    }

    STICKLE_INLINE void readColumns(const Complex<Real> *from, int64_t stride) {
      Complex<Real> padded[lanes] = {};
      for (int64_t place = 0; place < length; ++place, from += stride) {
        if (count < lanes)
          std::copy_n(from, count, padded);
        numbers[place] = loadComplex<lanes>(count < lanes ? padded : from);
      }
    }

    STICKLE_INLINE void writeColumns(Complex<Real> *to, int64_t stride) const {
      Complex<Real> padded[lanes];
      for (int64_t place = 0; place < length; ++place, to += stride) {
        storeComplex(numbers[place], count < lanes ? padded : to);
        if (count < lanes)
          std::copy_n(padded, count, to);
      }
    }

    Lanes *numbers;
    int64_t length, count;
  };

  void run(Work work) const {
    const Complex<Real> *table = roots.ofOrder(length).template tabulate<Real>(work, length);
    const Complex<Real> *laneTwiddles = isFirstOfTwo() ? tabulateLaneTwiddles(work) : nullptr;
    int64_t itemsPerMatrix = divideUp(lines, kLinesPerItem);
    work.share(
        {matrices * itemsPerMatrix, matrices * lines * length * 2, 4 * length * kMaxVectorBytes},
        [&](auto vectorBytes, int64_t item, char *scratch) STICKLE_INLINE {
          constexpr int lanes = vectorBytes / sizeof(Real);
          int64_t line = item % itemsPerMatrix * kLinesPerItem;
          for (int64_t end = std::min(line + kLinesPerItem, lines); line < end; line += lanes)
            runBlock<lanes>(item / itemsPerMatrix, line, table, laneTwiddles, scratch);
        });
  }

  bool isFirstOfTwo() const { return readsColumns && !writesColumns; }

  /// Between two passes, each number turns by the product of its line and its place. This is the
  /// share of that which differs between a block's lanes.
  const Complex<Real> *tabulateLaneTwiddles(Work &work) const {
    auto *table = work.allocate<Complex<Real>>(length * kLinesPerItem);
    for (int64_t place = 0; table && place < length; ++place)
      for (int64_t lane = 0; lane < kLinesPerItem; ++lane)
        table[place * kLinesPerItem + lane] = roots.at<Real>(lane < lines ? place * lane : 0);
    return table;
  }

  template <int lanes>
  STICKLE_INLINE void runBlock(int64_t matrix, int64_t line, const Complex<Real> *table,
                               const Complex<Real> *laneTwiddles, char *scratch) const {
    using Lanes = Block<lanes>::Lanes;
    Block<lanes> block{reinterpret_cast<Lanes *>(scratch), length,
                       std::min<int64_t>(lines - line, lanes)};
    int64_t asRows = (matrix * lines + line) * length, asColumns = matrix * lines * length + line;
    if (readsColumns)
      block.readColumns(from + asColumns, lines);
    else
      block.readRows(from + asRows);

    block.numbers = Butterflies<Real, lanes>(length, table, roots.isInverse)
                        .transform(block.numbers, block.numbers + length);
    for (int64_t place = 1; laneTwiddles && place < length; ++place)
      block.numbers[place] =
          block.numbers[place] *
          (loadComplex<lanes>(laneTwiddles + place * kLinesPerItem) * roots.at<Real>(place * line));
    for (int64_t place = 0; scale != 1 && place < length; ++place)
      block.numbers[place] = block.numbers[place] * scale;

    if (writesColumns)
      block.writeColumns(to + asColumns, lines);
    else
      block.writeRows(to + asRows);
  }

  const Roots &roots;
  const Complex<Real> *from;
  Complex<Real> *to;
  int64_t matrices, lines, length;
  Real scale = 1;
  bool readsColumns = false, writesColumns = false;
};

/// The greatest divisor that is no greater than its partner.
int64_t findShorterSide(int64_t area) {
  int64_t side = std::sqrt(double(area));
  while (area % side != 0)
    --side;
  return side;
}

} // namespace

template <typename Real>
void transformSmooth(Work work, const Roots &roots, int64_t rows, Real scale,
                     const Complex<Real> *from, Complex<Real> *to) {
  int64_t length = roots.order;
  if (length < kMinFoldedLength || (length <= kMaxWholeLength && rows >= kMinWholeRows))
    return Pass<Real>{roots, from, to, 1, rows, length, scale}.run(work);
  int64_t height = findShorterSide(length), width = length / height;
  Pass<Real>{roots, from, to, rows, width, height, 1, /*readsColumns=*/true}.run(work);
  Pass<Real>{roots,
             to,
             to,
             rows,
             height,
             width,
             scale,
             /*readsColumns=*/true,
             /*writesColumns=*/true}
      .run(work);
}

template void transformSmooth(Work, const Roots &, int64_t, float, const Complex<float> *,
                              Complex<float> *);
template void transformSmooth(Work, const Roots &, int64_t, double, const Complex<double> *,
                              Complex<double> *);

} // namespace stickle::runtime
