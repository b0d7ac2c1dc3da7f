// Sizes and indices as polynomials, so that equal ones compare equal.
//
// In the IR a size is an ordinary `index` value. Size::of reads the arithmetic behind one and
// Size::build writes it back, so no stage keeps a table that rewrites could leave stale.
#pragma once

#include "Mlir.h"

#include <memory>
#include <optional>

namespace stickle::nn {

/// A sum of products of atoms. An atom is an opaque `index` value, a tensor's dimension, or a
/// quotient, minimum, maximum or broadcast that would not simplify. Arithmetic wraps at 64 bits.
class Size {
public:
  /// What an unknown size counts as in estimates.
  static constexpr int64_t kAssumed = 32;

  Size(int64_t constant = 0);
  /// An `index` value that is not looked into, such as a loop's counter.
  static Size symbol(Value value);
  /// The expression that computes an `index` value.
  static Size of(OpFoldResult index);

  friend Size operator+(const Size &lhs, const Size &rhs);
  friend Size operator*(const Size &lhs, const Size &rhs);
  friend Size operator-(const Size &lhs, const Size &rhs) { return lhs + rhs * -1; }
  Size &operator+=(const Size &other) { return *this = *this + other; }
  Size &operator*=(const Size &other) { return *this = *this * other; }

  /// Divisors are sizes. One that is not positive at run time counts as 1, so nothing traps.
  Size floorDiv(const Size &divisor) const;
  Size ceilDiv(const Size &divisor) const;
  Size mod(const Size &divisor) const { return *this - floorDiv(divisor) * divisor; }
  Size roundUp(const Size &multiple) const { return ceilDiv(multiple) * multiple; }
  static Size min(const Size &lhs, const Size &rhs);
  static Size max(const Size &lhs, const Size &rhs);
  /// `lhs` unless it is 1, else `rhs`: the common size of two dimensions that broadcast.
  static Size broadcast(const Size &lhs, const Size &rhs);

  /// True when provably equal. Sizes that compare unequal may still agree at run time.
  friend bool operator==(const Size &lhs, const Size &rhs);
  std::optional<int64_t> constant() const;
  bool isKnownNonNegative() const;
  bool dependsOn(Value symbol) const;
  /// The change per unit of `symbol`, if that is the same everywhere.
  std::optional<Size> strideAlong(Value symbol) const;
  /// Replaces each symbol by what `replace` gives for it.
  Size substitute(function_ref<Size(Value symbol)> replace) const;
  /// Likewise for the dimensions that no producer explains, such as the inputs'.
  Size substituteDimensions(function_ref<Size(Value tensor, unsigned axis)> replace) const;
  /// The value if every symbol and dimension were `unknown`.
  int64_t estimate(int64_t unknown = kAssumed) const;

  Value build(ImplicitLocOpBuilder &builder) const;
  /// An attribute for a constant, else the built value.
  OpFoldResult fold(ImplicitLocOpBuilder &builder) const;

private:
  struct Atom;
  using AtomRef = std::shared_ptr<const Atom>;
  /// Terms and factors stay in order of appearance, so that builds are reproducible.
  struct Term {
    int64_t coefficient;
    SmallVector<AtomRef, 2> factors;
    bool hasFactorsOf(const Term &other) const;
    std::optional<Term> dividedBy(const Term &divisor) const;
  };

  explicit Size(Atom atom);
  explicit Size(const Term &term) { add(term); }
  void add(const Term &term);
  const Atom *asAtom() const;
  bool isKnownAtMost(const Size &other) const;
  Size mapLeaves(function_ref<Size(const Atom &)> replace) const;
  friend Size sizeOf(Value tensor, unsigned axis);

  /// Unlike a std::vector, this survives the moves onto itself that SmallVector::erase can make.
  SmallVector<Term, 0> terms;
};

using Shape = SmallVector<Size, 4>;

/// Computes `size` once, here, and gives a symbol for it.
Size materialize(ImplicitLocOpBuilder &builder, const Size &size);

/// One size of a tensor, in terms of the sizes that its producers were given.
Size sizeOf(Value tensor, unsigned axis);
Shape shapeOf(Value tensor);
/// Pads and concatenations do not state their sizes, so sizeOf reads through a whole chain of them.
/// Their builders end a long chain with a reshape that is never folded away.
bool endsLongChain(Value tensor);
Size product(ArrayRef<Size> sizes);
/// The row-major position of an element, and its inverse.
Size linearize(ArrayRef<Size> indices, ArrayRef<Size> shape);
Shape delinearize(const Size &position, ArrayRef<Size> shape);
/// The indices under `to` of the element that has `indices` under `from`. Dimensions that a reshape
/// leaves alone keep their indices as they are.
Shape reshapeIndices(ArrayRef<Size> indices, ArrayRef<Size> from, ArrayRef<Size> to);
/// The lengths of the shortest leading parts of two shapes that hold equally many elements.
std::pair<size_t, size_t> firstReshapeGroup(ArrayRef<Size> from, ArrayRef<Size> to);
/// An affine expression, free of symbols, applied to the given dimensions.
Size evaluate(AffineExpr expression, ArrayRef<Size> dimensions);
Shape evaluate(AffineMap map, ArrayRef<Size> dimensions);
/// The trip count of each loop of a Linalg op.
Shape loopSizesOf(Operation *linalgOp);

} // namespace stickle::nn
