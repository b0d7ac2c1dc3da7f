// What the checks of `@main` prove about its sizes. An importer checks that two sizes are equal and
// then reshapes a tensor from one to the other, so a reshape alone does not show whether it moves
// elements to another axis.
#pragma once

#include "size/Size.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/IntEqClasses.h"

namespace stickle::state {

class CheckedSizes {
public:
  explicit CheckedSizes(func::FuncOp main);

  /// Whether the two are equal in every call that succeeds.
  bool areEqual(const nn::Size &one, const nn::Size &other) const;
  /// The constant that `size` equals in every such call, if there is one.
  std::optional<int64_t> findConstant(const nn::Size &size) const;
  /// `tensor`, before the reshapes that only restate its sizes.
  Value originOf(Value tensor) const { return origins.lookup_or(tensor, tensor); }

private:
  std::optional<unsigned> classOf(const nn::Size &size) const;
  unsigned add(const nn::Size &size);

  std::vector<nn::Size> sizes;
  llvm::IntEqClasses classes;
  DenseMap<Value, Value> origins;
};

} // namespace stickle::state
