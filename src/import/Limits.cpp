#include "import/Limits.h"

#include "dialect/nn/Ops.h"
#include "import/Refusal.h"

namespace stickle {

void expectPossibleShape(ArrayRef<nn::Size> shape, LocationAttr loc) {
  if (shape.size() > kMaxRank)
    refuse(loc, "a tensor has {0} dimensions, and the limit is {1}", shape.size(), kMaxRank);
  uint64_t count = 1;
  for (const nn::Size &size : shape) {
    int64_t fixed = size.constant().value_or(1);
    if (fixed < 0)
      refuse(loc, "a dimension cannot be {0}", fixed);
    count = llvm::SaturatingMultiply<uint64_t>(count, std::max<int64_t>(fixed, 1));
  }
  if (count > kMaxElements)
    refuse(loc, "a tensor has more than 2^48 elements");
}

std::optional<nn::Size> nameIfLong(ImplicitLocOpBuilder &builder, const nn::Size &size) {
  constexpr size_t kMaxOps = 100;
  Block scratch;
  ImplicitLocOpBuilder trial(builder.getLoc(), builder.getContext(), builder.getListener());
  trial.setInsertionPointToEnd(&scratch);
  Value whole = size.build(trial);
  // A part counts for each use, since the algebra walks it that often.
  DenseMap<Value, size_t> opsBehind;
  for (Operation &op : scratch) {
    size_t count = 1;
    for (Value operand : op.getOperands())
      count += opsBehind.lookup(operand);
    opsBehind[op.getResult(0)] = count;
  }
  if (opsBehind.lookup(whole) <= kMaxOps)
    return std::nullopt;
  return nn::Size::symbol(nn::OpaqueSizeOp::create(builder, size.build(builder)));
}

} // namespace stickle
