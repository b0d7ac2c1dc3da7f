#include "import/onnx/values/CountedLoops.h"

#include "ir/TripCount.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace stickle::onnx {
namespace {

using nn::Bound;
using nn::kExactFloats;

std::optional<Size> readWholeNumber(Value value) {
  if (auto cast = value.getDefiningOp<arith::IndexCastOp>();
      cast && cast.getIn().getType().isIndex() && cast.getType().getIntOrFloatBitWidth() >= 32)
    value = cast.getIn();
  if (std::optional<int64_t> number = getConstantIntValue(value))
    return llvm::isInt<48>(*number) ? std::optional<Size>(*number) : std::nullopt;
  return value.getType().isIndex() ? std::optional(Size::of(value)) : std::nullopt;
}

/// The bounds that all hold if and only if `condition` does; none if it is of another form.
SmallVector<Bound> readConjunction(const Scalar &condition) {
  if (condition.integer())
    return {};
  SmallVector<Bound> bounds;
  SetVector<Value> parts;
  parts.insert(condition.value());
  for (size_t next = 0; next < parts.size(); ++next) {
    Operation *op = parts[next].getDefiningOp();
    if (isa_and_nonnull<arith::AndIOp>(op))
      parts.insert_range(op->getOperands());
    else if (std::optional<Bound> bound = nn::readBound(parts[next], readWholeNumber))
      bounds.push_back(*bound);
    else
      return {};
  }
  return bounds;
}

} // namespace

bool saysPositive(const Scalar &condition, const Size &size) {
  SmallVector<Bound> bounds = readConjunction(condition);
  return !bounds.empty() && llvm::all_of(bounds, [&](const Bound &each) {
    return each.low == 0 && each.high == size;
  });
}

std::optional<Size> countSteps(const Size &limit, const Scalar &continues, const Size &position,
                               function_ref<bool(const Size &)> isFixed) {
  if (continues.integer() == 1)
    return limit;
  SmallVector<Bound> bounds = readConjunction(continues);
  if (bounds.empty())
    return std::nullopt;
  Size count = limit;
  int64_t mostExact = INT64_MAX;
  for (const auto &[low, high, isInFloats] : bounds) {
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
