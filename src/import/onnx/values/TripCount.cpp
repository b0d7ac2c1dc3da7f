#include "import/onnx/values/TripCount.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace stickle::onnx {
namespace {

/// Up to here, float32 holds every whole number.
constexpr int64_t kExactFloats = 1 << 24;

/// `low < high`.
struct Comparison {
  Size low, high;
  bool isInFloats;
};

std::optional<Size> readWholeNumber(Value value) {
  if (APFloat real(0.0); matchPattern(value, m_ConstantFloat(&real))) {
    double number = real.convertToDouble();
    bool isWhole = real.isInteger() && std::abs(number) <= kExactFloats;
    return isWhole ? std::optional<Size>(static_cast<int64_t>(number)) : std::nullopt;
  }
  if (auto conversion = value.getDefiningOp<arith::SIToFPOp>())
    value = conversion.getIn();
  if (auto cast = value.getDefiningOp<arith::IndexCastOp>();
      cast && cast.getIn().getType().isIndex() && cast.getType().getIntOrFloatBitWidth() >= 32)
    value = cast.getIn();
  if (std::optional<int64_t> number = getConstantIntValue(value))
    return llvm::isInt<48>(*number) ? std::optional<Size>(*number) : std::nullopt;
  return value.getType().isIndex() ? std::optional(Size::of(value)) : std::nullopt;
}

std::optional<Comparison> readComparison(Operation *op) {
  bool isStrict = false;
  auto ofFloats = dyn_cast<arith::CmpFOp>(op);
  if (ofFloats) {
    isStrict = ofFloats.getPredicate() == arith::CmpFPredicate::OLT;
    if (!ofFloats.getLhs().getType().isF32() ||
        (!isStrict && ofFloats.getPredicate() != arith::CmpFPredicate::OLE))
      return std::nullopt;
  } else {
    auto ofIntegers = dyn_cast<arith::CmpIOp>(op);
    isStrict = ofIntegers && ofIntegers.getPredicate() == arith::CmpIPredicate::slt;
    if (!ofIntegers || (!isStrict && ofIntegers.getPredicate() != arith::CmpIPredicate::sle))
      return std::nullopt;
  }
  std::optional<Size> low = readWholeNumber(op->getOperand(0));
  std::optional<Size> high = readWholeNumber(op->getOperand(1));
  if (!low || !high)
    return std::nullopt;
  return Comparison{*low, *high + !isStrict, bool(ofFloats)};
}

/// The comparisons that all hold if and only if `condition` does; none if it is of another form.
SmallVector<Comparison> readConjunction(const Scalar &condition) {
  if (condition.integer())
    return {};
  SmallVector<Comparison> comparisons;
  SetVector<Value> parts;
  parts.insert(condition.value());
  for (size_t next = 0; next < parts.size(); ++next) {
    Operation *op = parts[next].getDefiningOp();
    if (isa_and_nonnull<arith::AndIOp>(op))
      parts.insert_range(op->getOperands());
    else if (std::optional<Comparison> comparison = op ? readComparison(op) : std::nullopt)
      comparisons.push_back(*comparison);
    else
      return {};
  }
  return comparisons;
}

} // namespace

bool saysPositive(const Scalar &condition, const Size &size) {
  SmallVector<Comparison> comparisons = readConjunction(condition);
  return !comparisons.empty() && llvm::all_of(comparisons, [&](const Comparison &each) {
    return each.low == 0 && each.high == size;
  });
}

std::optional<Size> countSteps(const Size &limit, const Scalar &continues, const Size &position,
                               function_ref<bool(const Size &)> isFixed) {
  if (continues.integer() == 1)
    return limit;
  SmallVector<Comparison> comparisons = readConjunction(continues);
  if (comparisons.empty())
    return std::nullopt;
  Size count = limit;
  int64_t mostExact = INT64_MAX;
  for (const auto &[low, high, isInFloats] : comparisons) {
    std::optional<int64_t> lead = (low - position).constant();
    if (!lead || !llvm::isUInt<16>(*lead) || !isFixed(high))
      return std::nullopt;
    // The test comes after a step, so the first is taken whatever it says.
    count = Size::min(count, Size::max(high - *lead + 1, 1));
    if (isInFloats)
      mostExact = std::min(mostExact, kExactFloats - *lead);
  }
  if (count.constant() > mostExact)
    return std::nullopt;
  if (mostExact != INT64_MAX)
    require(Scalar(count) <= mostExact, "it counts {} steps in float32, which is exact only to {}",
            {count, mostExact});
  return count;
}

} // namespace stickle::onnx
