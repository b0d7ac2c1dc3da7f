// What a step of a loop computes for one element of a [batch, hidden] tensor, as a polynomial. So
// `z * h + (1 - z) * n` equals `n + z * (h - n)`, however the operands were sliced and reshaped.
#pragma once

#include "size/Size.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <map>

namespace stickle::simplify {

/// A sum of products of atoms, each of which is a number that a StepReader has given out.
struct Formula {
  using Product = std::vector<unsigned>;

  Formula(double constant = 0);
  static Formula ofAtom(unsigned atom);
  friend Formula operator+(Formula lhs, const Formula &rhs);
  friend Formula operator*(const Formula &lhs, const Formula &rhs);
  friend Formula operator-(const Formula &lhs, const Formula &rhs) { return lhs + rhs * -1; }
  bool operator==(const Formula &) const = default;

  /// The coefficients, none of them zero, by sorted product.
  std::map<Product, double> terms;
};

/// An element of a tensor that the loop carries, or that is made before it.
struct Read {
  bool operator==(const Read &) const = default;

  Value tensor;
  /// In terms of the step, and of a StepReader's `row`, `unit` and `term`.
  nn::Shape indices;
};

struct Atom {
  enum Kind { Element, Contraction, Sigmoid, Tanh };
  bool operator==(const Atom &) const = default;

  Kind kind;
  /// An element has one. A contraction has two, whose products it adds up over `depth` terms.
  SmallVector<Read, 2> reads;
  nn::Size depth;
  Formula argument;
};

/// An index that stands for any of `size` positions.
struct Axis {
  Value symbol;
  nn::Size size;
  nn::Size index() const { return size == 1 ? 0 : nn::Size::symbol(symbol); }
};

class StepReader {
public:
  /// The loop's tensors must keep their sizes.
  StepReader(scf::ForOp loop, const nn::Size &batch, const nn::Size &hidden);

  /// The element (`row`, `unit`) of a tensor of the body, where the mask is `isUnmasked`. Nothing
  /// if it takes any other operation.
  std::optional<Formula> read(Value tensor, bool isUnmasked = true);
  /// The element (`row`, `column`) of a carried tensor.
  std::optional<Read> stateAt(BlockArgument state, const Axis &column) const;
  Formula formulaOf(const Atom &atom);
  Atom operator[](unsigned atom) const { return atoms[atom]; }

  /// Whether `gather` can make a tensor of `read` along `axes`.
  bool canGather(const Read &read, ArrayRef<Axis> axes) const;
  Value gather(ImplicitLocOpBuilder &builder, const Read &read, ArrayRef<Axis> axes) const;

  Axis step, row, unit;
  /// The index that a contraction sums over.
  Axis term(const nn::Size &depth) const { return {symbols.getArguments().back(), depth}; }
  /// The one truth value that the formulas have read, if they read any.
  std::optional<Read> mask;
  /// Of the ops that they have read.
  SetVector<Location> locations;

private:
  struct Slice;
  std::optional<Slice> sliceFor(const Read &read, ArrayRef<Axis> axes) const;
  Read locate(Value tensor, nn::Shape indices);
  Formula elementOf(Value tensor, const nn::Shape &indices);
  Formula contractionOf(linalg::GenericOp op, const nn::Shape &indices);
  Formula scalarOf(Value scalar, linalg::GenericOp op, const nn::Shape &loops);
  void spendEffort();

  mutable scf::ForOp loop;
  /// Holds the symbols as its arguments.
  mutable Block symbols;
  std::vector<Atom> atoms;
  bool assumesUnmasked = true;
  int effort = 0;
};

/// A tensor's sizes, with those of a carried tensor taken from its first value.
nn::Shape shapeInLoop(scf::ForOp loop, Value tensor);
/// Whether a size can be computed before the loop.
bool isKnownBefore(scf::ForOp loop, const nn::Size &size);
/// The tensor that `tensor` is a reshape of, or else itself.
Value skipReshapes(Value tensor);

} // namespace stickle::simplify
