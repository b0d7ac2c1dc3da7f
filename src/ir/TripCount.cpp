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
  std::optional<Bound> bound =
      readBound(condition, [](Value number) { return std::optional(readInteger(number)); });
  return bound ? countDown(loop, bound->high - bound->low) : std::nullopt;
}

/// Reads a float that is a whole constant or a converted integer.
std::optional<Size> readFloat(Value value, function_ref<std::optional<Size>(Value)> readNumber) {
  if (APFloat real(0.0); matchPattern(value, m_ConstantFloat(&real))) {
    double number = real.convertToDouble();
    bool isWhole = real.isInteger() && std::abs(number) <= kExactFloats;
    return isWhole ? std::optional<Size>(static_cast<int64_t>(number)) : std::nullopt;
  }
  auto conversion = value.getDefiningOp<arith::SIToFPOp>();
  return conversion ? readNumber(conversion.getIn()) : std::nullopt;
}

} // namespace

std::optional<Bound> readBound(Value condition,
                               function_ref<std::optional<Size>(Value)> readNumber) {
  Operation *op = condition.getDefiningOp();
  auto ofIntegers = dyn_cast_or_null<arith::CmpIOp>(op);
  auto ofFloats = dyn_cast_or_null<arith::CmpFOp>(op);
  if (!ofIntegers && !(ofFloats && ofFloats.getLhs().getType().isF32()))
    return std::nullopt;
  // Both ops spell a predicate alike, after a letter for signed or ordered.
  StringRef relation =
      ofFloats ? stringifyEnum(ofFloats.getPredicate()) : stringifyEnum(ofIntegers.getPredicate());
  if (!relation.consume_front(ofFloats ? "o" : "s") ||
      !llvm::is_contained({"lt", "le", "gt", "ge"}, relation))
    return std::nullopt;

  auto read = [&](unsigned side) {
    return ofFloats ? readFloat(op->getOperand(side), readNumber)
                    : readNumber(op->getOperand(side));
  };
  bool isReversed = relation.starts_with("g");
  std::optional<Size> low = read(isReversed), high = read(!isReversed);
  if (!low || !high)
    return std::nullopt;
  return Bound{*low, *high + relation.ends_with("e"), bool(ofFloats)};
}

Size estimateTrips(Operation *loop) {
  if (auto counted = dyn_cast<scf::ForOp>(loop))
    return (readInteger(counted.getUpperBound()) - readInteger(counted.getLowerBound()))
        .ceilDiv(readInteger(counted.getStep()));
  auto open = cast<scf::WhileOp>(loop);
  return countWhile(open, open.getConditionOp().getCondition()).value_or(Size::kAssumed);
}

} // namespace stickle::nn
