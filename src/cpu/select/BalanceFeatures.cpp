// Raw features come in any units: an amount in cents stands beside a flag. Rounded to one step, the
// flag would vanish. But trained weights make up for the units, so their sizes tell what those are:
//
//   x · w   →   (x * d) · (w / d)      where d[k] is the size of feature k's weights
//
// Each element of a row then counts by its share of the sums.
#include "cpu/select/Selection.h"

#include "ir/Expr.h"
#include "ir/Tensors.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>

namespace stickle::cpu {
namespace {

using nn::Expr;

/// Columns have sizes of their own, so features and columns are measured in turn, this often.
constexpr int kRounds = 2;

/// Whether some of the caller's numbers reach `tensor` without being summed or normalized.
bool holdsRawInput(Value tensor) {
  // No exporter spends more ops on preparing features.
  constexpr size_t kMaxVisited = 256;
  SetVector<Value> visited;
  visited.insert(tensor);
  for (size_t next = 0; next < std::min(visited.size(), kMaxVisited); ++next) {
    Value value = visited[next];
    Operation *op = value.getDefiningOp();
    if (!op && isa<func::FuncOp>(value.getParentBlock()->getParentOp()))
      return true;
    auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
    if (!op || (generic && nn::isReduction(generic)))
      continue;
    for (Value operand : op->getOperands())
      if (isa<TensorType>(operand.getType()) && getElementTypeOrSelf(operand).isFloat())
        visited.insert(operand);
  }
  return false;
}

/// From a factor's indices to the one that is `loop`. Null if none is.
AffineMap axisOf(const Contraction::Factor &factor, unsigned loop) {
  MLIRContext *context = factor.map.getContext();
  std::optional<unsigned> axis = factor.map.getResultPosition(getAffineDimExpr(loop, context));
  return axis ? AffineMap::getMultiDimMapWithTargets(factor.map.getNumResults(), *axis, context)
              : AffineMap();
}

/// At most 1, so that no feature overflows for it.
Value measureFeatures(ImplicitLocOpBuilder &builder, Value weights, AffineMap feature,
                      AffineMap column) {
  nn::Shape shape = nn::shapeOf(weights);
  Type wide = builder.getF64Type();
  auto sumSquares = [&](AffineMap kept, Value divisors, AffineMap divisorMap) {
    return nn::generic(builder, {weights, divisors},
                       nn::zeros(builder, nn::evaluate(kept, shape), wide),
                       {builder.getMultiDimIdentityMap(shape.size()), divisorMap, kept},
                       [&](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
                         Expr weight = Expr(inner, x[0]).to(wide);
                         Expr square = weight * weight / Expr(inner, x[1]);
                         return Expr(inner, x[2]) + select(square < HUGE_VAL, square, 0);
                       });
  };
  Value features = nn::fill(builder, nn::evaluate(feature, shape),
                            arith::ConstantOp::create(builder, builder.getF64FloatAttr(1)));
  for (int round = 0; round < kRounds; ++round)
    features = sumSquares(feature, sumSquares(column, features, feature), column);

  // A round multiplies a feature's measure by the number of columns at most.
  double bound = std::pow(nn::evaluate(column, shape).front().estimate(), kRounds);
  return nn::map(builder, features, builder.getF32Type(),
                 [&](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
                   Expr size = (Expr(inner, x[0]) / bound).apply<math::SqrtOp>();
                   return atLeast(size, double(FLT_MIN)).to(inner.getF32Type());
                 });
}

template <typename Op>
Value scale(ImplicitLocOpBuilder &builder, Value tensor, Value sizes, AffineMap feature) {
  nn::Shape shape = nn::shapeOf(tensor);
  AffineMap each = builder.getMultiDimIdentityMap(shape.size());
  return nn::generic(builder, {tensor, sizes}, nn::empty(builder, shape, builder.getF32Type()),
                     {each, feature, each}, [](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
                       return Expr(inner, x[0]).to(x[1].getType()).apply<Op>(Expr(inner, x[1]));
                     });
}

} // namespace

void balanceRawFeatures(ImplicitLocOpBuilder &builder, Contraction &gemm) {
  SmallVector<unsigned> depth = nn::dropUnitLoops(gemm.depth, gemm.loopSizes);
  if (depth.size() != 1 || !holdsRawInput(gemm.left.tensor))
    return;
  AffineMap inData = axisOf(gemm.left, depth[0]), inWeights = axisOf(gemm.right, depth[0]);
  if (!inData || nn::sizeOf(gemm.left.tensor, inData.getDimPosition(0)) != gemm.countOf(depth))
    return;
  Value sizes =
      measureFeatures(builder, gemm.right.tensor, inWeights, axisOf(gemm.right, gemm.column));
  gemm.left.tensor = scale<arith::MulFOp>(builder, gemm.left.tensor, sizes, inData);
  gemm.right.tensor = scale<arith::DivFOp>(builder, gemm.right.tensor, sizes, inWeights);
}

} // namespace stickle::cpu
