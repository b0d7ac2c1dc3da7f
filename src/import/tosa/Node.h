// One TOSA op, as its lowering sees it, and the table of lowerings.
//
// A lowering computes its result's sizes from its operands', so declared types may be dynamic or
// unranked. It leaves the checks that any Linalg needs to the steps that follow.
#pragma once

#include "import/Checks.h"
#include "ir/Expr.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/Tosa/IR/TosaOps.h"

namespace stickle::tosa_input {

using nn::Expr;
using nn::Shape;
using nn::Size;

/// Unit attributes that noteUnsignedTypes leaves.
constexpr StringLiteral kUnsignedInputAttr = "nn.unsigned_input";
constexpr StringLiteral kUnsignedOutputAttr = "nn.unsigned_output";

/// One of each operand.
using Scalars = ArrayRef<Expr>;
using ScalarBody = function_ref<Expr(Scalars)>;

class Node {
public:
  Node(Operation *op, const DenseMap<Value, Shape> &shapes)
      : builder(op->getLoc(), op), op(op), shapes(shapes) {}

  Value operator[](unsigned position) { return withKnownSizes(builder, op->getOperand(position)); }
  /// An operand that the dialect lets be unranked.
  Value tensor(unsigned position, size_t rank);
  /// The one element of an operand.
  Value scalar(unsigned position);
  /// An operand of type `!tosa.shape`.
  const Shape &shape(unsigned position) const { return shapes.at(op->getOperand(position)); }
  Type resultElement(unsigned position = 0) const {
    return getElementTypeOrSelf(op->getResult(position));
  }

  bool flag(StringRef name) const;
  ArrayRef<int64_t> integers(StringRef name) const {
    return op->getAttrOfType<DenseI64ArrayAttr>(name);
  }
  /// An axis of the first operand.
  unsigned axis() const;
  bool ignoresNan() const;

  /// Applies `body` to corresponding elements. Any size of 1 broadcasts, even a dynamic one.
  Value map(ArrayRef<Value> tensors, Type element, ScalarBody body);
  /// Computes each element from its indices.
  Value generate(ArrayRef<Size> shape, Type element,
                 function_ref<Value(ImplicitLocOpBuilder &, ArrayRef<Size>)> body);
  /// Folds one axis of `tensor` away, from `start` on. `body` gets the element and the result so
  /// far.
  Value reduce(Value tensor, unsigned axis, Value start, ScalarBody body);
  /// The sums of products over the loops that `maps.back()` leaves out.
  Value contract(Value lhs, Value rhs, ArrayRef<AffineMap> maps, ArrayRef<Size> shape,
                 Type accumulator);
  Value convert(Value tensor, Type element);
  /// The maps of loops that are named by letters, as in {"nhc", "ncw", "nhw"}.
  SmallVector<AffineMap> einsum(ArrayRef<StringRef> operands);

  template <typename... Arguments>
  [[noreturn]] void refuse(const char *format, const Arguments &...arguments) const {
    stickle::refuse(op->getLoc(), format, arguments...);
  }

  ImplicitLocOpBuilder builder;
  Operation *op;

private:
  const DenseMap<Value, Shape> &shapes;
};

/// An element at indices that are known to be in bounds.
Expr elementAt(ImplicitLocOpBuilder &builder, Value tensor, ArrayRef<Size> indices);
/// f32 for the narrower floats, and i64 for i48.
Type accumulatorFor(Type element);
/// The value that `maximum`, or else `minimum`, leaves any other unchanged by.
Value identityOfExtreme(Node &node, Type element, bool isMaximum);
Expr extreme(const Node &node, const Expr &a, const Expr &b, bool isMaximum);
/// `value * multiplier / 2^shift` in i64, with ties rounded up.
Expr applyScale(const Expr &value, const Expr &multiplier, const Expr &shift,
                bool roundsTwice = false);
/// Rounds to even and saturates. NaN becomes 0.
Expr toInteger(const Expr &x, Type type, bool isUnsigned);
/// An integer brought within the range of `type`, and converted to it.
Expr saturate(const Expr &x, Type type, bool isUnsigned = false);

struct Operator {
  /// A function of `arity` operands' elements.
  struct Elementwise {
    unsigned arity;
    Expr (*body)(Node &, ArrayRef<Expr>);
  };

  StringLiteral name;
  std::variant<Elementwise, Value (*)(Node &), SmallVector<Value> (*)(Node &), Shape (*)(Node &)>
      lowering;
  /// TOSA has no unsigned arithmetic, but converters move and convert such tensors.
  bool takesUnsigned = false;
};

using OperatorTable = std::initializer_list<Operator>;

extern const OperatorTable kElementwiseOperators;
extern const OperatorTable kConversionOperators;
extern const OperatorTable kBlockScaledOperators;
extern const OperatorTable kWindowOperators;
extern const OperatorTable kReductionOperators;
extern const OperatorTable kLayoutOperators;

} // namespace stickle::tosa_input
