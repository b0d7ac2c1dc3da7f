// Reduces every Fourier transform to those that FourierPasses.h takes.
#include "runtime/numeric/Butterflies.h"
#include "runtime/numeric/FourierPasses.h"

namespace stickle::runtime {
namespace {

/// Shares `body(vectorBytes, row, begin, end)` over pieces of rows.
void forEachPiece(const Work &work, int64_t rows, int64_t length, auto body) {
  constexpr int64_t kPieceLength = 4096;
  int64_t pieces = divideUp(length, kPieceLength);
  work.share({rows * pieces, rows * length},
             [&](auto vectorBytes, int64_t item, char *) STICKLE_INLINE {
               int64_t begin = item % pieces * kPieceLength;
               body(vectorBytes, item / pieces, begin, std::min(begin + kPieceLength, length));
             });
}

/// A length that transforms quickly, and is little more than `least`.
int64_t roundUpToSmooth(int64_t least) {
  int64_t power = std::bit_ceil(uint64_t(least));
  for (int64_t eighths : {5, 6})
    if (power / 8 * eighths >= least)
      return power / 8 * eighths;
  return power;
}

template <typename Real> struct Transform {
  using Number = Complex<Real>;

  struct Rows {
    Number *start;
    int64_t stride;
    Number *operator[](int64_t row) const { return start + row * stride; }
  };
  static Rows asRows(const void *start, int64_t stride) {
    return {static_cast<Number *>(const_cast<void *>(start)), stride};
  }

  void run(Work work, const Real *signal, int64_t parts, Real *result) const {
    Roots roots(work, length, kind == Fourier::Inverse || kind == Fourier::InverseFromHalf);
    bool isEven = length % 2 == 0;
    if (parts == 2 && (kind == Fourier::Forward || kind == Fourier::Inverse))
      transform(work, roots, asRows(signal, length), asRows(result, length));
    else if (isEven && parts == 1 && kind != Fourier::InverseFromHalf)
      transformReals(work, roots, asRows(signal, length / 2), asRows(result, resultLength()));
    else if (isEven && parts == 2 && kind == Fourier::InverseFromHalf)
      transformToReals(work, roots, asRows(signal, half()), asRows(result, length / 2));
    else
      transformAsComplex(work, roots, signal, parts, result);
  }

  int64_t half() const { return length / 2 + 1; }
  int64_t resultLength() const { return kind == Fourier::ForwardToHalf ? half() : length; }

  /// Whole rows of complex numbers, as long as the order of `roots`.
  void transform(Work work, const Roots &roots, Rows from, Rows to) const {
    if (hasOnlySmallFactors(roots.order))
      transformSmooth(work, roots, rows, scale, from.start, to.start);
    else
      convolveWithChirp(work, roots.order, roots.isInverse, from, to);
  }

  /// Bluestein's algorithm. Since 2jk = j² + k² - (k - j)², a transform is a convolution, which may
  /// be padded to a length that suits.
  void convolveWithChirp(Work work, int64_t count, bool isInverse, Rows from, Rows to) const {
    int64_t padded = roundUpToSmooth(2 * count - 1);
    Roots halfSteps(work, 2 * count, isInverse);
    Roots forward(work, padded, /*isInverse=*/false), backward(work, padded, /*isInverse=*/true);
    Number *chirp = work.allocate<Number>(count);
    // The filter is one more row.
    Rows signals{work.allocate<Number>((rows + 1) * padded), padded};
    Rows spectra{work.allocate<Number>((rows + 1) * padded), padded};
    if (work.hasFailed())
      return;
    Number *filter = signals[rows];
    std::fill_n(filter, padded, Number());
    for (int64_t place = 0, square = 0; place < count; ++place) {
      chirp[place] = halfSteps.at<Real>(square);
      filter[place] = filter[place ? padded - place : 0] = chirp[place].conjugate();
      square += 2 * place + 1;
      square -= square < 2 * count ? 0 : 2 * count;
    }

    multiply(work, from, chirp, count, signals);
    transformSmooth(work, forward, rows + 1, Real(1), signals.start, spectra.start);
    multiply(work, spectra, spectra[rows], padded, spectra);
    transformSmooth(work, backward, rows, scale / padded, spectra.start, signals.start);
    multiply(work, signals, chirp, count, to);
  }

  /// Multiplies the first `count` numbers of each row. The rest of each row of `to` is zeros.
  void multiply(const Work &work, Rows from, const Number *factors, int64_t count, Rows to) const {
    forEachPiece(work, rows, to.stride,
                 [=](auto vectorBytes, int64_t row, int64_t begin, int64_t end) STICKLE_INLINE {
                   int64_t middle = std::clamp(count, begin, end);
                   forEachVector<vectorBytes / sizeof(Real)>(
                       begin, middle, [=](auto width, int64_t place) STICKLE_INLINE {
                         storeComplex(loadComplex<width>(from[row] + place) *
                                          loadComplex<width>(factors + place),
                                      to[row] + place);
                       });
                   std::fill(to[row] + middle, to[row] + end, Number());
                 });
  }

  /// Takes each two real numbers as a complex one, which halves the length.
  void transformReals(Work work, const Roots &roots, Rows pairs, Rows spectra) const {
    Rows mixed{work.allocate<Number>(rows * pairs.stride), pairs.stride};
    transform(work, roots.ofOrder(pairs.stride), pairs, mixed);
    combineOpposites(work, roots, mixed, spectra, /*separates=*/true);
    if (spectra.stride > half())
      forEachPiece(work, rows, length - half(),
                   [=, this](auto, int64_t row, int64_t begin, int64_t end) {
                     for (int64_t place = begin + 1; place <= end; ++place)
                       spectra[row][length - place] = spectra[row][place].conjugate();
                   });
  }

  void transformToReals(Work work, const Roots &roots, Rows spectra, Rows pairs) const {
    Rows mixed{work.allocate<Number>(rows * pairs.stride), pairs.stride};
    combineOpposites(work, roots, spectra, mixed, /*separates=*/false);
    transform(work, roots.ofOrder(pairs.stride), mixed, pairs);
  }

  /// The spectrum of pairs mixes those of the even and the odd numbers. Opposite frequencies tell
  /// the two apart, and the same step backwards mixes them.
  void combineOpposites(Work work, const Roots &roots, Rows from, Rows to, bool separates) const {
    const int64_t pairs = length / 2;
    const Number *turns = roots.tabulate<Real>(work, pairs);
    const Real evenShare = separates ? 0.5 : 1, oddShare = separates ? -0.5 : 1;
    auto combine = [=](auto vectorBytes, int64_t row, int64_t begin, int64_t end) STICKLE_INLINE {
      const Number *source = from[row];
      Number *target = to[row];
      forEachVector<vectorBytes / sizeof(Real)>(
          begin, end, [=](auto width, int64_t place) STICKLE_INLINE {
            auto own = loadComplex<width>(source + place);
            auto opposite = loadComplex<width>(source + pairs - place - (width - 1));
            opposite = {reversed(opposite.real), -reversed(opposite.imaginary)};
            auto odd = ((own - opposite) * loadComplex<width>(turns + place)).timesI();
            storeComplex((own + opposite) * evenShare + odd * oddShare, target + place);
          });
      // The lowest and the highest frequency are real, and share a number in the mixture. What
      // the loop made of them may come from the slack past the last row, and is replaced.
      if (begin > 0)
        return;
      Real first = source[0].real, second = separates ? source[0].imaginary : source[pairs].real;
      target[0] = {first + second, separates ? 0 : first - second};
      if (separates)
        target[pairs] = {first - second, 0};
    };
    forEachPiece(work, rows, pairs, combine);
  }

  /// For what has no shortcut, such as an odd number of reals.
  void transformAsComplex(Work work, const Roots &roots, const Real *signal, int64_t parts,
                          Real *result) const {
    bool givesReals = kind == Fourier::InverseFromHalf;
    int64_t given = givesReals ? half() : length, wanted = resultLength();
    Rows whole{work.allocate<Number>(rows * length), length};
    Rows transformed{work.allocate<Number>(rows * length), length};
    forEachPiece(work, rows, length, [=](auto, int64_t row, int64_t begin, int64_t end) {
      for (int64_t place = begin; place < end; ++place) {
        int64_t opposite = whole.stride - place;
        const Real *number = signal + (row * given + (place < given ? place : opposite)) * parts;
        bool isReal = parts == 1 || (givesReals && place == 0);
        whole[row][place] = {number[0], isReal ? 0 : place < given ? number[1] : -number[1]};
      }
    });
    transform(work, roots, whole, transformed);
    forEachPiece(work, rows, wanted, [=](auto, int64_t row, int64_t begin, int64_t end) {
      for (int64_t place = begin; place < end; ++place) {
        Number number = transformed[row][place];
        if (givesReals)
          result[row * wanted + place] = number.real;
        else
          asRows(result, wanted)[row][place] = {number.real,
                                                parts == 1 && place == 0 ? 0 : number.imaginary};
      }
    });
  }

  Fourier kind;
  int64_t rows, length;
  Real scale;
};

} // namespace

int32_t stickleComputeFourier(Call *call, const char *, NumberType type, Fourier kind, int64_t rows,
                              int64_t length, int64_t parts, int64_t divisor, const void *signal,
                              void *result) {
  if (rows == 0 || length == 0)
    return STICKLE_OK;
  auto transform = [&]<typename Real>(Real one) {
    Transform<Real> task{kind, rows, length, one / divisor};
    return Work::perform(call, [&](Work work) {
      task.run(work, static_cast<const Real *>(signal), parts, static_cast<Real *>(result));
    });
  };
  return type == NumberType::Float32 ? transform(1.0F) : transform(1.0);
}

} // namespace stickle::runtime
