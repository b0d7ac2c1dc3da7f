#include "ir/Checks.h"

#include "dialect/nn/Ops.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"

namespace stickle::nn {

void check(ImplicitLocOpBuilder &builder, Value condition, const Twine &message,
           ArrayRef<Size> values) {
  if (matchPattern(condition, m_One()))
    return;
  auto built = llvm::map_to_vector(values, [&](const Size &value) { return value.build(builder); });
  CheckOp::create(builder, condition, message.str(), built, /*remedy=*/nullptr);
}

void checkSizes(ImplicitLocOpBuilder &builder, const Size &lhs, arith::CmpIPredicate predicate,
                const Size &rhs, const Twine &message) {
  if (lhs != rhs || !arith::applyCmpPredicate(predicate, APInt(), APInt()))
    check(builder,
          arith::CmpIOp::create(builder, predicate, lhs.build(builder), rhs.build(builder)),
          message, {lhs, rhs});
}

std::string escapeBraces(StringRef name) { return llvm::join(llvm::split(name, "{}"), "{ }"); }

} // namespace stickle::nn
