#include "ir/RareCase.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace stickle::nn {

Value any(const Expr &mask) {
  if (!isa<VectorType>(mask.type()))
    return mask;
  // Joining registers first spares packing their lanes together.
  constexpr int64_t kFewLanes = 8;
  Expr joined = mask;
  for (int64_t count = cast<VectorType>(mask.type()).getNumElements();
       count > kFewLanes && count % 2 == 0; count /= 2) {
    auto half = [&](int64_t first) {
      auto lanes = llvm::to_vector(llvm::seq(first, first + count / 2));
      return Expr(mask.builder(),
                  vector::ShuffleOp::create(mask.builder(), Value(joined), Value(joined), lanes));
    };
    Expr low = half(0);
    joined = low | half(count / 2);
  }
  return vector::ReductionOp::create(mask.builder(), vector::CombiningKind::OR, Value(joined));
}

Expr withRareCase(const Expr &usual, const Expr &mask, function_ref<Expr()> rare) {
  ImplicitLocOpBuilder &builder = usual.builder();
  auto branch = scf::IfOp::create(builder, usual.type(), any(mask), /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(builder, Value(select(mask, rare(), usual)));
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, Value(usual));
  return {builder, branch.getResult(0)};
}

} // namespace stickle::nn
