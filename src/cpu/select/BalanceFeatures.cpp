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

/// Whether some of the caller's numbers reach `tensor` through elementwise ops and views.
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
    // A lookup's numbers come from its table, and its integer operands only choose among them.
    bool looksUp = false;
    if (generic)
      generic.walk([&](tensor::ExtractOp read) {
        looksUp = true;
        visited.insert(read.getTensor());
      });
    for (Value operand : op->getOperands())
      if (isa<TensorType>(operand.getType()) &&
          (!looksUp || getElementTypeOrSelf(operand).isFloat()))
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

Expr root(const Expr &x) { return x.apply<math::SqrtOp>(); }

/// The root mean square of each feature's weights. It is at most 1, so no feature overflows for it.
///
/// A few large columns must not decide it, so those above a typical length count as that long.
/// Short ones are not lengthened in turn: they may be units that have died, or that read one large
/// feature.
Value measureFeatures(ImplicitLocOpBuilder &builder, Value weights, AffineMap feature,
                      AffineMap column) {
  nn::Shape shape = nn::shapeOf(weights);
  Type wide = builder.getF64Type();
  double columns = nn::evaluate(column, shape).front().estimate();
  auto sum = [&](ValueRange inputs, ArrayRef<AffineMap> maps,
                 function_ref<Expr(ArrayRef<Expr>)> term) {
    auto add = [&](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
      auto elements =
          llvm::map_to_vector(x, [&](Value each) { return Expr(inner, each).to(wide); });
      Expr next = term(elements);
      return elements.back() + select(next < HUGE_VAL, next, 0);
    };
    nn::Shape sizes = nn::evaluate(maps.back(), nn::shapeOf(inputs.front()));
    return nn::generic(builder, inputs, nn::zeros(builder, sizes, wide), maps, add);
  };
  auto scalar = [&](unsigned loops) { return AffineMap::get(loops, 0, builder.getContext()); };
  AffineMap each = builder.getMultiDimIdentityMap(shape.size());

  Value squares = sum(weights, {each, column}, [](ArrayRef<Expr> x) { return x[0] * x[0]; });
  // A mean of eighth roots heeds neither the giants nor the dead.
  Value meanRoot = sum(squares, {builder.getDimIdentityMap(), scalar(1)},
                       [&](ArrayRef<Expr> x) { return root(root(root(x[0]))) / columns; });
  Value features = sum({weights, squares, meanRoot}, {each, column, scalar(shape.size()), feature},
                       [&](ArrayRef<Expr> x) {
                         Expr twice = x[2] * x[2], typical = twice * twice * twice * twice;
                         return x[0] * x[0] / (atLeast(x[1], typical) * columns);
                       });
  return nn::map(builder, features, builder.getF32Type(),
                 [&](ImplicitLocOpBuilder &inner, ValueRange x) -> Value {
                   return atLeast(root({inner, x[0]}), double(FLT_MIN)).to(inner.getF32Type());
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
