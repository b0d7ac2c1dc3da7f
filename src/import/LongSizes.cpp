#include "import/LongSizes.h"

#include "dialect/nn/Ops.h"

namespace stickle {

std::optional<nn::Size> nameIfLong(ImplicitLocOpBuilder &builder, const nn::Size &size) {
  constexpr size_t kMaxOps = 100;
  Block scratch;
  ImplicitLocOpBuilder trial(builder.getLoc(), builder.getContext(), builder.getListener());
  trial.setInsertionPointToEnd(&scratch);
  size.build(trial);
  if (scratch.getOperations().size() <= kMaxOps)
    return std::nullopt;
  return nn::Size::symbol(nn::OpaqueSizeOp::create(builder, size.build(builder)));
}

} // namespace stickle
