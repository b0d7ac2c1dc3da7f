// Builds the checks that run on each call of a model.
#pragma once

#include "size/Size.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace stickle::nn {

/// Fails the call unless `condition` holds. Each `{}` in the message takes the next of `values`.
void check(ImplicitLocOpBuilder &builder, Value condition, const Twine &message,
           ArrayRef<Size> values);
/// Fails the call unless `lhs` and `rhs` compare so. The message takes the two, in that order.
void checkSizes(ImplicitLocOpBuilder &builder, const Size &lhs, arith::CmpIPredicate predicate,
                const Size &rhs, const Twine &message);
/// A user's name as part of a message, in which it then takes no value.
std::string escapeBraces(StringRef name);

} // namespace stickle::nn
