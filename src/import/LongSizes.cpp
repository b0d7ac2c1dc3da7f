#include "import/LongSizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace stickle {

std::optional<nn::Size> nameIfLong(ImplicitLocOpBuilder &builder, const nn::Size &size) {
  constexpr size_t kMaxOps = 100;
  Block scratch;
  ImplicitLocOpBuilder trial(builder.getLoc(), builder.getContext(), builder.getListener());
  trial.setInsertionPointToEnd(&scratch);
  size.build(trial);
  if (scratch.getOperations().size() <= kMaxOps)
    return std::nullopt;
  // This changes no number below 2^62, but neither Size::of nor any folder sees through it.
  Value one = nn::Size(1).build(builder);
  Value doubled = arith::ShLIOp::create(builder, size.build(builder), one);
  return nn::Size::symbol(arith::ShRSIOp::create(builder, doubled, one));
}

} // namespace stickle
