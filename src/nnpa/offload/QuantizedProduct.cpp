// Products in int8, on a z17.
//
// The accelerator multiplies plain signed bytes and adds a bias. Zero points are left to the CPU,
// since zDNN would subtract their share after rounding, from a number that can be far larger than
// the result. So the bias takes that share out beforehand, as nearly as DLFLOAT16 can.
#include "ir/Dequantization.h"
#include "ir/Expr.h"
#include "ir/Tensors.h"
#include "nnpa/offload/Product.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace stickle::nnpa {
namespace {

using namespace zhigh;
using nn::Expr;

/// A factor as bytes minus a zero point.
struct Bytes {
  /// What widens and subtracts, and the views after it. Absent if the product widens.
  std::optional<nn::Dequantization> centring;
  View view;
  bool isUnsigned;
};

std::optional<Bytes> matchBytes(const Product &product, const nn::Factor &factor) {
  View view(factor.operand->get());
  if (getElementTypeOrSelf(view.source).isInteger(8) && factor.value.getDefiningOp())
    return Bytes{std::nullopt, view, isa<arith::ExtUIOp>(factor.value.getDefiningOp())};
  std::optional<nn::Dequantization> centring = nn::matchDequantization(view.source);
  if (!centring || !centring->centresBytes() || factor.value.getDefiningOp<arith::ExtUIOp>() ||
      !centring->op.getMatchingIndexingMap(centring->stored).isPermutation())
    return std::nullopt;

  // A zero point must be the same all along the shared dimension.
  AffineMap read = linalg::GenericOp(product.op).getMatchingIndexingMap(factor.operand);
  AffineMap zeroPoint = centring->zeroPoint.map;
  Shape sizes = nn::loopSizesOf(centring->op);
  for (auto [axis, loop] : llvm::enumerate(nn::loopsOf(nn::resultMapOf(centring->op)))) {
    if (sizes[loop] == 1 || !zeroPoint || !zeroPoint.isFunctionOfDim(loop))
      continue;
    std::optional<unsigned> end = view.follow(axis);
    if (!end || llvm::any_of(product.shared, [&](unsigned shared) {
          return read.getResult(*end).isFunctionOfDim(shared);
        }))
      return std::nullopt;
  }
  return Bytes{centring, view, centring->isUnsigned};
}

/// Matrices, or stacks of them, and arithmetic in which an axis of size 1 broadcasts.
class Algebra {
public:
  explicit Algebra(Offloader &offloader) : offloader(offloader), builder(offloader.builder) {}

  Value map(ValueRange inputs, Type element, function_ref<Expr(ArrayRef<Expr>)> body) {
    Shape shape = nn::shapeOf(inputs.front());
    SmallVector<AffineMap> maps;
    for (Value input : inputs)
      maps.push_back(broadcastMap(nn::shapeOf(input), shape.size()));
    maps.push_back(builder.getMultiDimIdentityMap(shape.size()));
    return nn::generic(builder, inputs, nn::empty(builder, shape, element), maps,
                       [&](ImplicitLocOpBuilder &inner, ValueRange x) {
                         return body(
                             llvm::map_to_vector(x, [&](Value lane) { return Expr(inner, lane); }));
                       });
  }

  /// Folds an axis, counted from the end, to size 1, from a total of zero.
  Value reduce(Value tensor, int fromEnd, Type element,
               function_ref<Expr(const Expr &total, const Expr &x)> body) {
    Shape shape = nn::shapeOf(tensor), kept = shape;
    unsigned axis = shape.size() - fromEnd;
    kept.erase(kept.begin() + axis);
    AffineMap each = builder.getMultiDimIdentityMap(shape.size());
    Value totals =
        nn::generic(builder, tensor, nn::zeros(builder, kept, element),
                    {each, each.dropResult(axis)}, [&](ImplicitLocOpBuilder &inner, ValueRange x) {
                      return body(Expr(inner, x[1]), Expr(inner, x[0]).to(element));
                    });
    shape[axis] = 1;
    return nn::reshape(builder, totals, shape);
  }
  Value sum(Value tensor, int fromEnd) {
    return reduce(tensor, fromEnd, builder.getI32Type(), std::plus());
  }

  /// The first position along an axis, counted from the end.
  Value first(Value tensor, int fromEnd) {
    Shape shape = nn::shapeOf(tensor);
    shape.end()[-fromEnd] = 1;
    return nn::slice(builder, tensor, Shape(shape.size(), 0), shape);
  }

  /// The sticks, the reciprocal scale and the offset. Bytes have a scale of 1 and no offset.
  ValueRange stick(Value tensor, Quantization type) {
    return build<QuantizedStickOp>(
               builder, {tensor, offloader.absent(), offloader.absent()},
               {layoutAttribute(builder, *layoutForRank(nn::shapeOf(tensor).size())),
                offloader.word("quantized_type", nameOf(type))})
        .getResults();
  }

  /// `row` has one row per matrix.
  Value stickBias(Value row) {
    Shape shape = nn::shapeOf(row);
    shape.erase(shape.end() - 2);
    return offloader.stick(reshaped(builder, row, shape), shape.size() == 1 ? ZDNN_1D : ZDNN_2DS);
  }

  Value multiply(ValueRange x, Value weights, Value bias) {
    SmallVector<Value> operands(x);
    llvm::append_range(operands, stick(weights, Quantization::Weights));
    operands.push_back(bias);
    operands.append(4, offloader.absent());
    return offloader.make<QuantizedMatMulOp>(operands, {flagAttribute(builder, "PreComputedBias"),
                                                        flagAttribute(builder, "DisableClipping")});
  }

private:
  AffineMap broadcastMap(ArrayRef<Size> shape, unsigned rank) {
    SmallVector<AffineExpr> indices;
    for (auto [axis, size] : llvm::enumerate(shape))
      indices.push_back(size == 1 ? builder.getAffineConstantExpr(0)
                                  : builder.getAffineDimExpr(axis));
    return AffineMap::get(rank, 0, indices, builder.getContext());
  }

  Offloader &offloader;
  ImplicitLocOpBuilder &builder;
};

/// A factor as signed bytes plus offsets, which have one position along the shared dimension.
std::pair<Value, Value> separate(const Product &product, const nn::Factor &factor,
                                 Offloader &offloader) {
  ImplicitLocOpBuilder &builder = offloader.builder;
  Algebra algebra(offloader);
  Bytes match = *matchBytes(product, factor);
  Value bytes = match.view.source, offsets;
  Shape shape = nn::shapeOf(bytes);
  if (match.centring) {
    // What the centring makes of zeros is minus the zero point.
    linalg::GenericOp op = match.centring->op;
    OpOperand *stored = match.centring->stored;
    Value input = stored->get();
    Value zeros = castTo(builder, nn::zeros(builder, nn::shapeOf(input), builder.getI8Type()),
                         input.getType());
    Operation *copy = builder.clone(*op);
    copy->setOperand(stored->getOperandNumber(), zeros);
    offsets = copy->getResult(0);
    bytes = reshaped(builder,
                     arrange(builder, input, op.getMatchingIndexingMap(stored), nn::loopSizesOf(op),
                             nn::loopsOf(nn::resultMapOf(op))),
                     shape);
  } else {
    offsets = nn::zeros(builder, shape, builder.getI32Type());
  }

  bool isX = &factor == &product.x;
  auto matrices = [&](Value tensor) {
    return product.merge(builder, factor, match.view.apply(builder, tensor),
                         product.groupsOf(factor));
  };
  int shift = match.isUnsigned ? 128 : 0;
  return {algebra.map(matrices(bytes), builder.getI8Type(),
                      [&](ArrayRef<Expr> x) { return x[0] ^ -shift; }),
          algebra.map(algebra.first(matrices(offsets), isX ? 1 : 2), builder.getI32Type(),
                      [&](ArrayRef<Expr> x) { return x[0].to(builder.getI32Type()) + shift; })};
}

Value multiplyIntegers(const Product &product, Offloader &offloader) {
  ImplicitLocOpBuilder &builder = offloader.builder;
  Algebra algebra(offloader);
  Type integer = builder.getI32Type(), real = builder.getF32Type();
  auto [x, xOffsets] = separate(product, product.x, offloader);
  auto [y, yOffsets] = separate(product, product.y, offloader);
  Value columnSums = algebra.sum(y, 2);
  Value rowSums =
      algebra.sum(algebra.map({x, xOffsets}, integer,
                              [&](ArrayRef<Expr> a) { return a[0].to(integer) + a[1]; }),
                  1);

  Value bias =
      algebra.stickBias(algebra.map({columnSums, algebra.first(xOffsets, 2)}, real,
                                    [&](ArrayRef<Expr> a) { return (a[0] * a[1]).to(real); }));
  Value sums = offloader.unstick(algebra.multiply(algebra.stick(x, Quantization::Int8), y, bias));
  Value roundedBias = reshaped(builder, offloader.unstick(bias), nn::shapeOf(columnSums));
  Value exact = algebra.map(
      {sums, roundedBias, xOffsets, columnSums, yOffsets, rowSums}, integer, [&](ArrayRef<Expr> a) {
        // Rounding may carry a sum past the largest i32.
        Type wide = builder.getI64Type();
        return (a[0].to(wide) - a[1].to(wide)).to(integer) + a[2] * a[3] + a[4] * a[5];
      });
  return product.finish(offloader, exact);
}

} // namespace

OffloadMatch matchIntegerProduct(const Product &product, Level level) {
  if (!matchBytes(product, product.x) || !matchBytes(product, product.y) ||
      !getElementTypeOrSelf(product.op->getResult(0)).isInteger(32))
    return OffloadMatch::refuse(
        "the accelerator multiplies no integers but 8-bit ones, into 32 bits",
        "computing it in floats");
  if (!isAvailable(OpKind::QuantizedMatMul, level))
    return OffloadMatch::refuse("the accelerator multiplies int8 only from the z17 on");
  return {[=](Offloader &offloader) -> SmallVector<Value> {
            return {multiplyIntegers(product, offloader)};
          },
          product.nanoseconds(level)};
}

/// Each column of weights gets a scale of its own. The activations get one scale and offset, on
/// every call.
Value quantizeProduct(const Product &product, Offloader &offloader) {
  ImplicitLocOpBuilder &builder = offloader.builder;
  Algebra algebra(offloader);
  Type real = builder.getF32Type();
  auto matrix = [&](const nn::Factor &factor) {
    Value merged = product.merge(builder, factor, factor.operand->get(), product.groupsOf(factor));
    return converted(builder, merged, real);
  };
  Value weights = matrix(product.y);
  Value largest = algebra.reduce(weights, 2, real, [](const Expr &total, const Expr &weight) {
    return total.apply<arith::MaximumFOp>(abs(weight));
  });
  Value bytes = algebra.map({weights, largest}, builder.getI8Type(), [&](ArrayRef<Expr> a) {
    Expr level = select(a[1] == 0, 0, a[0] / a[1] * INT8_MAX);
    return level.apply<math::RoundEvenOp>().to(builder.getI8Type());
  });

  ValueRange x = algebra.stick(matrix(product.x), Quantization::Int8);
  Value bias = algebra.map({algebra.sum(bytes, 2), x[1], x[2]}, real,
                           [&](ArrayRef<Expr> a) { return -a[0].to(real) * a[2] / a[1]; });
  Value sums = algebra.multiply(x, bytes, algebra.stickBias(bias));
  Value scales = algebra.map(reshaped(builder, largest, product.extent(product.columns)), real,
                             [](ArrayRef<Expr> a) { return a[0] / INT8_MAX; });
  return product.finish(offloader, offloader.unstick(offloader.compute({sums, Row(scales)})));
}

} // namespace stickle::nnpa
