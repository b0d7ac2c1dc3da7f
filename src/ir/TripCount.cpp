// Exporters write a loop over time as a `while` that carries its counter, often in a tensor of one
// element, and computes in one trip whether there is a next.
#include "ir/TripCount.h"

#include "dialect/nn/Ops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace stickle::nn {
namespace {

/// A bound from here on stands for none, as the largest int32 does.
constexpr int64_t kUnbounded = 1 << 30;
/// Counters and conditions are short formulas.
constexpr int kMaxDepth = 8;

bool holdsOneNumber(Value value) {
  auto type = dyn_cast<ShapedType>(value.getType());
  return !type || (type.hasStaticShape() && type.getNumElements() == 1);
}

/// The value whose one number `value` only repeats, in another type or place; else null.
Value originalOf(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    Operation *owner = argument.getOwner()->getParentOp();
    if (auto generic = dyn_cast<linalg::GenericOp>(owner))
      return generic.getMatchingOpOperand(argument)->get();
    auto loop = dyn_cast<scf::WhileOp>(owner);
    return loop && argument.getOwner() == loop.getAfterBody()
               ? loop.getConditionOp().getArgs()[argument.getArgNumber()]
               : nullptr;
  }
  Operation *op = value.getDefiningOp();
  if (auto generic = dyn_cast<linalg::GenericOp>(op); generic && op->getNumResults() == 1)
    return generic.getBody()->getTerminator()->getOperand(0);
  // A Loop that does not start at all has a limit of zero.
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return matchPattern(select.getFalseValue(), m_Zero()) ? select.getTrueValue() : nullptr;
  return isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp, tensor::ExtractOp,
             tensor::FromElementsOp, tensor::CastOp, ReshapeOp>(op)
             ? op->getOperand(0)
             : nullptr;
}

Value skipRepeats(Value value) {
  for (Value original; (original = originalOf(value)) && holdsOneNumber(original);)
    value = original;
  return value;
}

/// An integer of any type, as a size whose symbols are what it cannot be traced past.
Size readInteger(Value value, int depth = 0) {
  value = skipRepeats(value);
  if (APInt fixed; matchPattern(value, m_ConstantInt(&fixed)))
    return fixed.getSExtValue();
  Operation *op = value.getDefiningOp();
  if (depth > kMaxDepth)
    return Size::symbol(value);
  if (isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op))
    return readInteger(op->getOperand(0), depth + 1) +
           readInteger(op->getOperand(1), depth + 1) * (isa<arith::AddIOp>(op) ? 1 : -1);
  if (!value.getType().isIndex())
    return Size::symbol(value);
  return Size::of(value).substitute([&](Value symbol) {
    return symbol == value ? Size::symbol(value) : readInteger(symbol, depth + 1);
  });
}

/// The number of trips after which `margin` is no longer positive, if each takes the same from it.
std::optional<Size> countDown(scf::WhileOp loop, const Size &margin) {
  auto readCarried = [&](ValueRange values) {
    return margin.substitute([&](Value symbol) {
      auto carried = dyn_cast<BlockArgument>(symbol);
      return carried && carried.getOwner() == loop.getBeforeBody()
                 ? readInteger(values[carried.getArgNumber()])
                 : Size::symbol(symbol);
    });
  };
  Size first = readCarried(loop.getInits());
  std::optional<int64_t> step = (margin - readCarried(loop.getYieldOp().getResults())).constant();
  if (!step || *step <= 0 || first.estimate() >= kUnbounded)
    return std::nullopt;
  return first.ceilDiv(*step);
}

/// How often `condition` holds before a counter ends that.
std::optional<Size> countWhile(scf::WhileOp loop, Value condition, int depth = 0) {
  condition = skipRepeats(condition);
  if (depth > kMaxDepth)
    return std::nullopt;
  if (auto carried = dyn_cast<BlockArgument>(condition);
      carried && carried.getOwner() == loop.getBeforeBody()) {
    std::optional<Size> later =
        countWhile(loop, loop.getYieldOp().getOperand(carried.getArgNumber()), depth + 1);
    return later ? std::optional(*later + 1) : std::nullopt;
  }
  if (auto both = condition.getDefiningOp<arith::AndIOp>()) {
    std::optional<Size> lhs = countWhile(loop, both.getLhs(), depth + 1);
    std::optional<Size> rhs = countWhile(loop, both.getRhs(), depth + 1);
    return lhs && rhs ? Size::min(*lhs, *rhs) : lhs ? lhs : rhs;
  }
  auto comparison = condition.getDefiningOp<arith::CmpIOp>();
  if (!comparison)
    return std::nullopt;
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate = comparison.getPredicate();
  Size margin = readInteger(comparison.getRhs()) - readInteger(comparison.getLhs());
  if (llvm::is_contained({sgt, sge, ugt, uge}, predicate))
    margin *= -1;
  if (llvm::is_contained({sle, sge, ule, uge}, predicate))
    margin += 1;
  return predicate == eq ? std::nullopt : countDown(loop, margin);
}

} // namespace

Size estimateTrips(Operation *loop) {
  if (auto counted = dyn_cast<scf::ForOp>(loop))
    return (readInteger(counted.getUpperBound()) - readInteger(counted.getLowerBound()))
        .ceilDiv(readInteger(counted.getStep()));
  auto open = cast<scf::WhileOp>(loop);
  return countWhile(open, open.getConditionOp().getCondition()).value_or(Size::kAssumed);
}

} // namespace stickle::nn
